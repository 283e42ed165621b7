// Reads JSON Lines files, which have one JSON object on each line. The files may be gzipped.
//
//   data::Dataset reviews = data::json_lines("reviews.jsonl", {.inputs = {"text"}, .targets = {"label"}});
//
// Each key becomes a field, and the keys of a nested object become fields named `outer.inner`. Values are
// converted as follows:
//
//   integers in every line         int64
//   other numbers                  float32, or the option `dtype`
//   true and false                 bool
//   a (nested) list of the above   the same types, with one axis per level of nesting
//   a string                       uint8 [length], as from_text() gives it
//   any other list                 its JSON text, as a string
#pragma once

#include <tare/data/sources.h>

namespace tare::data {

/// Chooses the keys that json_lines() returns, and how they are read.
struct JsonLinesOptions {
  /// The input keys. If empty, the inputs are all the keys that are not targets or weights, sorted by name.
  std::vector<std::string> inputs = {};
  std::vector<std::string> targets = {};
  std::vector<std::string> weights = {};
  /// The type of keys that hold floating-point numbers: float32 or float64.
  DType dtype = float32;
  /// The values to use when a key is missing or null in a line. Without a default, such a line throws a
  /// FileError.
  Fields defaults = {};
  /// The text encoding. See TextOptions::encoding.
  std::string encoding = {};
};

/// Returns a stream with one sample per line. The files are first scanned once, to detect the keys and their
/// types.
TARE_API Dataset json_lines(const Files& files, const JsonLinesOptions& options = {});

}  // namespace tare::data
