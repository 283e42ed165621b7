#include <tare/data/tfrecord.h>

#include <map>

#include "base/fail.h"
#include "tare/inspect/inspect.h"

namespace tare::tool {
namespace {

constexpr std::size_t most_fields = 1U << 16U;

/// Accumulates one field over the records that have it.
struct Column {
  FieldReport field;
  std::int64_t records = 0;

  void add(const Tensor& x) {
    if (to_string(x.dtype()) != field.dtype) field.dtype = "mixed";
    if (x.rank() != field.shape.rank()) {
      field.shape = std::vector<std::int64_t>(std::max(x.rank(), field.shape.rank()), -1);
    } else {
      for (int axis = 0; axis < x.rank(); ++axis) {
        if (x.shape()[axis] != field.shape[axis]) field.shape[axis] = -1;
      }
    }
    field.add(x);
    ++records;
  }
};

bool holds_examples(const data::Dataset& raw) {
  const data::Dataset::Iterator first = raw.begin();
  if (first == raw.end()) return true;
  const std::string bytes = data::to_text(first->inputs);
  try {
    return !data::decode_example(std::as_bytes(std::span(bytes))).empty() || bytes.size() <= 2;
  } catch (const FileError&) {
    return false;
  }
}

}  // namespace

Report inspect_tfrecord(const std::string& path) {
  const data::Dataset raw = data::raw_tfrecords(path);
  const bool is_raw = !holds_examples(raw);
  Report report{.format = "tfrecord", .details = is_raw ? "the first record is not a tf.train.Example" : ""};
  std::map<std::string, Column> columns;
  for (const data::Sample& sample : is_raw ? raw : data::tfrecords(path)) {
    ++report.records;
    for (const auto& [name, x] : sample.inputs) {
      const FieldReport first{is_raw ? "bytes" : name, to_string(x.dtype()), x.shape()};
      columns.try_emplace(name, Column{first}).first->second.add(x);
    }
    if (columns.size() > most_fields)
      fail<FileError>("{}: its records have more than {} different features", path, most_fields);
  }
  for (auto& [name, column] : columns) {
    column.field.missing += report.records - column.records;
    report.fields.push_back(column.field);
  }
  return report;
}

}  // namespace tare::tool
