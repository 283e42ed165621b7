// Note [Channels last]
//
// ONNX has images as [batch, channels, height, width], and our kernels want the channels last. So a value is
// a tensor together with the order in which that has ONNX's axes. Transpose only changes the order, and most
// ops work on the tensor as it is. The first convolution thus moves the channels, and the layers after it run
// the very ops that Tare's own would.
#pragma once

#include <tare/core/tensor.h>

namespace tare::onnx {

/// For each axis of a tensor, which of ONNX's axes it is.
using Order = std::vector<int>;

Order plain_order(int rank);
/// {0, 2, 3, 1} for images.
Order channels_last_order(int rank);

class Value {
 public:
  /// What is known of the elements before the step runs. All but the first are on the host.
  enum class Kind : std::uint8_t {
    computed,
    folded,   ///< From shapes and constants, while the step is traced.
    constant  ///< From the file.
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

  // Shapes and axes are ONNX's. An axis may count from the end.
  Shape shape() const;
  int axis(std::int64_t given) const;
  /// Where an axis is in stored().
  int stored_axis(std::int64_t axis) const;

  /// A view with the axes in this order.
  Tensor in_order(const Order& order) const;
  Tensor plain() const { return in_order(plain_order(rank())); }
  /// The order that has this axis last, and the others as they are.
  Order order_ending_in(std::int64_t axis) const;
  /// For a result whose axes are as in stored().
  Value with(const Tensor& result) const { return {result, order_}; }
  /// The same for one that lacks these axes.
  Value without(const Tensor& result, const std::vector<int>& axes) const;

  // These copy nothing, except for a reshape that merges axes which are not neighbours in stored().
  Value transposed(const Order& permutation) const;
  Value expanded(int axis) const;
  Value expanded_to(int rank) const;
  Value reshaped(const Shape& shape) const;

  Kind kind = Kind::computed;
  std::shared_ptr<const std::vector<Value>> items;  ///< Of a sequence, which has no tensor.

 private:
  Tensor stored_;
  Order order_;
};

using Values = std::vector<Value>;

}  // namespace tare::onnx
