#pragma once

#include <tare/data/tfrecord.h>

#include <deque>

#include "formats/tfrecord/message.h"

namespace tare::data {

/// Validates the options, and returns them with each default on the host and in its feature's type and shape.
ExampleOptions prepared(const ExampleOptions& options);

/// Turns records into samples, on one thread. Errors are ValueErrors that give only the cause.
class ExampleDecoder {
 public:
  /// `options` must come from prepared().
  explicit ExampleDecoder(ExampleOptions options) : options_(std::move(options)) {}

  Sample decode(std::span<const std::byte> record);

 private:
  void rename_clashes();
  void list_other_names();
  /// Adds a feature to `fields`. Returns false if the record lacks the feature and there is no default.
  bool add(std::string_view name, Fields& fields);
  bool add_default(std::string_view name, Fields& fields) const;
  void require(std::string_view name, Fields& fields);
  const FeatureEntry* find(std::string_view name) const;

  ExampleOptions options_;
  // Scratch space for the current record, kept here to reuse its memory.
  std::vector<FeatureEntry> entries_;
  std::deque<std::string> new_names_;
  std::vector<std::string_view> other_names_;
  FeatureValues values_;
  std::string key_;
};

}  // namespace tare::data
