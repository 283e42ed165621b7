// What a model's parameters are called in a file, and how their elements are ordered there.
#pragma once

#include <tare/nn/weights.h>

#include "weights/flattened.h"

namespace tare::nn {

/// A parameter under one of its names.
struct Part {
  std::string name;
  Parameter parameter;
  bool is_filter = false;     ///< The file has its last axis second.
  std::int64_t channels = 1;  ///< See Note [Flattened features]. With 1, both orders are the same.
  bool is_of_pytorch = false;
  bool is_transposed = false;  ///< Unlike a reordering, this moves elements to other rows.

  bool is_reordered() const { return is_filter || channels != 1; }
  Shape shape_in_file(Shape in_model) const;
  Shape shape_in_model(Shape in_file) const;
  /// Why a value of this shape cannot be converted; empty if it can.
  std::string obstacle(const Shape& shape) const;
  Tensor to_file(const Tensor& x) const;
  Tensor to_model(const Tensor& x) const;
};

/// A tensor that a file may hold.
struct Entry {
  std::string name;
  std::vector<Part> parts;  ///< Joined along the first axis. PyTorch's count of batches has none.
  bool is_saved = true;     ///< Otherwise it is only another place to load from.
};

/// All that a file may hold for the layer with the dotted name `submodule`, with names that start there.
std::vector<Entry> entries_of(const Module& model, Layout layout, std::span<const std::string> transposed,
                              std::string_view submodule = "");

/// The shape, or as much as was declared of it, with -1 for the rest.
std::optional<Shape> expected_shape(const Parameter& parameter);

}  // namespace tare::nn
