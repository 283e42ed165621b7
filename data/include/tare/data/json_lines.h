// JSON Lines: files with one JSON object on each line, plain or gzipped.
//
//   data::Dataset reviews = data::json_lines("reviews.jsonl", {.inputs = {"text"}, .targets = {"label"}});
//
// Each key is a field, and the keys of an inner object are fields named "outer.inner".
//
//   whole numbers in all lines     int64
//   other numbers                  float32, or the option `dtype`
//   true and false                 bool
//   a list of those, or of lists   the same types, with an axis for each level
//   a string                       uint8 [length], as from_text() gives it
//   any other list                 its JSON, as a string
#pragma once

#include <tare/data/sources.h>

namespace tare::data {

struct JsonLinesOptions {
  std::vector<std::string> inputs = {};  ///< If empty, all the others, sorted by name.
  std::vector<std::string> targets = {};
  std::vector<std::string> weights = {};
  DType dtype = float32;  ///< Or float64.
  /// For lines that lack a key, or have null. Without one, that is an error.
  Fields defaults = {};
  std::string encoding = {};  ///< As in TextOptions.
};

/// A stream of the objects. It first reads the files once, to find the keys and their types.
TARE_API Dataset json_lines(const Files& files, const JsonLinesOptions& options = {});

}  // namespace tare::data
