// Note [Channels last]
//
// ONNX lays out images as [batch, channels, height, width], but Tare's kernels need the channels last. So a
// Value pairs a tensor with the order in which that tensor stores ONNX's axes. Transpose changes only the
// order, and most ops work on the stored tensor as it is. The first convolution therefore moves the channels
// to the end, and the later layers run exactly the ops that Tare's own layers would.
#pragma once

#include <tare/core/tensor.h>

namespace tare::onnx {

/// For each axis of a stored tensor, the ONNX axis that it holds.
using Order = std::vector<int>;

Order plain_order(int rank);
/// Returns the order that moves ONNX's channel axis to the end, such as {0, 2, 3, 1} for images.
Order channels_last_order(int rank);

class Value {
 public:
  /// Whether the elements are known before the step runs. Folded and constant values are known, and are on
  /// the CPU.
  enum class Kind : std::uint8_t {
    computed,
    folded,   ///< Computed from shapes and constants while the step is traced.
    constant  ///< Read from the file.
  };

  Value() = default;
  Value(const Tensor& tensor, Order order = {})
      : stored_(tensor), order_(order.empty() ? plain_order(tensor.rank()) : std::move(order)) {}

  bool defined() const { return stored_.defined() || items != nullptr; }
  bool is_known() const { return kind != Kind::computed; }
  const Tensor& stored() const { return stored_; }
  const Order& order() const { return order_; }
  DType dtype() const { return stored_.dtype(); }
  int rank() const { return static_cast<int>(order_.size()); }

  // In these functions, shapes and axes are in ONNX's order. A negative axis counts from the end.
  Shape shape() const;
  int axis(std::int64_t given) const;
  /// Returns the position of an ONNX axis in stored().
  int stored_axis(std::int64_t axis) const;

  /// Returns a view with the axes in this order.
  Tensor in_order(const Order& order) const;
  Tensor plain() const { return in_order(plain_order(rank())); }
  /// Returns the current order with this axis moved to the end.
  Order order_ending_in(std::int64_t axis) const;
  /// Wraps a result whose axes are in the same order as those of stored().
  Value with(const Tensor& result) const { return {result, order_}; }
  /// Wraps a result that is ordered like stored(), but lacks the given ONNX axes.
  Value without(const Tensor& result, const std::vector<int>& axes) const;

  // These functions copy nothing, except for a reshape that merges axes that are not adjacent in stored().
  Value transposed(const Order& permutation) const;
  Value expanded(int axis) const;
  Value expanded_to(int rank) const;
  Value reshaped(const Shape& shape) const;

  Kind kind = Kind::computed;
  /// Set for an ONNX sequence, which has no tensor of its own.
  std::shared_ptr<const std::vector<Value>> items;

 private:
  Tensor stored_;
  Order order_;
};

using Values = std::vector<Value>;

}  // namespace tare::onnx
