// How a file format becomes a data set.
#pragma once

#include <tare/data/sources.h>

#include "pipeline/categories.h"

namespace tare::data {

/// Reads one file from start to end.
class RecordReader {
 public:
  virtual ~RecordReader() = default;
  /// Nothing at the end. A bad record is a FileError that names the file, the place and the cause. The call
  /// after it gives the next record, or nothing if the rest of the file cannot be trusted.
  virtual std::optional<Sample> next() = 0;
  /// Of the record that next() gave last, from 1. Later stages name it in their errors.
  virtual std::int64_t place() const = 0;
};

struct RecordFormat {
  std::string
      description;   ///< Its name, and every option that changes the samples. A disk cache compares it.
  const char* unit;  ///< What place() counts: "line" or "record".
  std::function<std::unique_ptr<RecordReader>(const std::string& path)> open;
  Categories categories = {};
};

/// A stream of the records of each file in turn.
Dataset record_source(const Files& files, RecordFormat format);

/// from_tensors() for tensors that were read or mapped from `path`, so that errors and disk caches know it.
Dataset file_source(const std::string& path, const std::string& description, const Batch& all);

/// An indexed data set with `convert` applied to whole batches of its rows, as they are read.
Dataset converted(const Dataset& raw, std::function<Batch(const Batch&)> convert);

}  // namespace tare::data
