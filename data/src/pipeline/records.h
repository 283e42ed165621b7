// The interfaces through which a file format becomes a data set.
#pragma once

#include <tare/data/sources.h>

#include "pipeline/categories.h"

namespace tare::data {

/// Reads one file from start to end.
class RecordReader {
 public:
  virtual ~RecordReader() = default;
  /// Returns the next record, or nullopt at the end. A bad record throws a FileError that names the file, the
  /// position and the cause. The following call returns the next record, or nullopt if the rest of the file
  /// cannot be trusted.
  virtual std::optional<Sample> next() = 0;
  /// Returns the line or record number of the latest record, from 1. Later stages put it in their errors.
  virtual std::int64_t place() const = 0;
};

struct RecordFormat {
  /// The format's name, and every option that affects the samples. A disk cache compares this string.
  std::string description;
  const char* unit;  ///< What place() counts: "line" or "record".
  std::function<std::unique_ptr<RecordReader>(const std::string& path)> open;
  Categories categories = {};
};

/// Returns a stream of the records of each file in turn.
Dataset record_source(const Files& files, RecordFormat format);

/// Works like from_tensors(), for tensors that were read or mapped from `path`. Errors and disk caches use
/// the path.
Dataset file_source(const std::string& path, const std::string& description, const Batch& all);

/// Returns an indexed data set that applies `convert` to whole batches of `raw`'s rows as they are read.
Dataset converted(const Dataset& raw, std::function<Batch(const Batch&)> convert);

}  // namespace tare::data
