// What a model's parameters are called in a file, and how their elements are ordered there.
#pragma once

#include <tare/nn/weights.h>

#include "weights/flattened.h"

namespace tare::nn {

/// A parameter under one of its names.
struct Part {
  std::string name;
  Parameter parameter;
  bool is_filter = false;     ///< The last axis is stored second in the file.
  std::int64_t channels = 1;  ///< See Note [Flattened features]. With 1, both orders are the same.
  bool is_of_pytorch = false;
  bool is_transposed = false;  ///< Unlike a reordering, this moves elements to other rows.

  bool is_reordered() const { return is_filter || channels != 1; }
  Shape shape_in_file(Shape in_model) const;
  Shape shape_in_model(Shape in_file) const;
  /// Returns why a value of this shape cannot be converted, or an empty string if it can.
  std::string obstacle(const Shape& shape) const;
  Tensor to_file(const Tensor& x) const;
  Tensor to_model(const Tensor& x) const;
};

/// A tensor that a file may hold.
struct Entry {
  std::string name;
  std::vector<Part> parts;  ///< Concatenated along the first axis. Empty for num_batches_tracked.
  bool is_saved = true;     ///< If false, the name is only accepted when loading.
};

/// Returns every tensor that a file may hold for the layer with the dotted name `submodule`. The names are
/// relative to that layer.
std::vector<Entry> entries_of(const Module& model, Layout layout, std::span<const std::string> transposed,
                              std::string_view submodule = "");

/// Returns the parameter's shape. If it is not built yet, returns the declared shape, with -1 for unknown
/// extents.
std::optional<Shape> expected_shape(const Parameter& parameter);

}  // namespace tare::nn
