// The Tensor class, and the basic functions that create tensors.
//
//   Tensor w = Tensor::from({1.0f, 2.0f, 3.0f, 4.0f}, {2, 2}).set_requires_grad();
//   sum(w * w).backward();
//   std::cout << w.grad();   // [[2, 4],
//                            //  [6, 8]] float32 [2, 2] on cpu
//
// Maths, views and indexing are free functions, declared in `<tare/ops/...>`.
#pragma once

#include <tare/core/device.h>
#include <tare/core/dtype.h>
#include <tare/core/scalar.h>
#include <tare/core/shape.h>

#include <algorithm>
#include <initializer_list>
#include <iosfwd>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace tare {

struct TensorImpl;

/// Options for functions that create a tensor, such as zeros().
struct TensorOptions {
  DType dtype = float32;
  std::optional<Device> device = {};  ///< If empty, default_device() is used.
  bool requires_grad = false;         ///< Whether to compute gradients with respect to the new tensor.
};

/// Options for Tensor::backward().
struct BackwardOptions {
  bool retain_graph = false;  ///< Keeps the graph, so that backward() can run again.
};

/// A strided, multi-dimensional array on one device.
///
/// A Tensor is a handle: copying it gives another reference to the same tensor, and clone() copies the
/// values. So `h += 1` is visible through every handle and view of `h`, while `h = h + 1` creates a new
/// tensor and leaves them unchanged.
///
/// Changing a tensor in place while a backward pass still needs it makes that pass throw a GradientError.
class TARE_API Tensor {
 public:
  /// Creates an undefined tensor. defined() returns false for it, and using it in an op throws a ValueError.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) = default;
  ~Tensor() = default;
  /// Makes this handle refer to another tensor, without copying values. `x[0] = y` would therefore have no
  /// effect, so it does not compile. To write values, use `x[0].copy_from(y)`.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & = default;

  /// Copies a range or a braced list of C++ values to a new tensor on the CPU, in row-major order. The
  /// element type follows the C++ type, so `double` values give a float64 tensor. Without a shape, the tensor
  /// has one axis.
  template <class Range, Element T = std::iter_value_t<decltype(std::begin(std::declval<const Range&>()))>>
  static Tensor from(const Range& values, const std::optional<Shape>& shape);
  template <class Range, Element T = std::iter_value_t<decltype(std::begin(std::declval<const Range&>()))>>
  static Tensor from(const Range& values, std::initializer_list<std::int64_t> shape) {
    return from(values, std::optional(Shape(shape)));
  }
  template <class Range, Element T = std::iter_value_t<decltype(std::begin(std::declval<const Range&>()))>>
  static Tensor from(const Range& values) {
    return from(values, std::nullopt);
  }
  template <Element T>
  static Tensor from(std::initializer_list<T> values) {
    return from(std::span(values));
  }
  template <Element T>
  static Tensor from(std::initializer_list<T> values, const Shape& shape) {
    return from(std::span(values), std::optional(shape));
  }
  /// Copies row-major elements of type `dtype` from host memory to a new tensor on the CPU.
  static Tensor from_memory(const void* data, const Shape& shape, DType dtype);

  /// Returns whether this handle refers to a tensor.
  bool defined() const { return impl_ != nullptr; }
  /// Returns the extent of each axis.
  const Shape& shape() const;
  /// Returns, for each axis, the distance in elements from one entry to the next.
  const Strides& strides() const;
  /// Returns the number of axes.
  int rank() const { return shape().rank(); }
  /// Returns the number of elements.
  std::int64_t elements() const { return shape().elements(); }
  /// Returns the element type.
  DType dtype() const;
  /// Returns the device that holds the tensor.
  Device device() const;
  /// Returns whether the elements are in row-major order without gaps.
  bool is_contiguous() const;
  /// Returns the int64 lengths of the sequences in a padded `[batch, time, ...]` tensor, or an undefined
  /// tensor if this tensor has none. See with_lengths().
  Tensor lengths() const;
  /// Returns whether both handles refer to the same tensor.
  bool is(const Tensor& other) const { return impl_ == other.impl_; }

  /// Returns a view of one entry along the first axis. A negative position counts from the end.
  Tensor operator[](std::int64_t position) const;
  Tensor operator[](std::floating_point auto position) const = delete;

  /// Returns the tensor converted to `dtype`, or the tensor itself if it already has that type. Gradients
  /// flow through a conversion between floating-point types.
  [[nodiscard]] Tensor to(DType dtype) const;
  /// Returns a copy on `device`, or the tensor itself if it is already there. Gradients flow through the
  /// copy.
  [[nodiscard]] Tensor to(Device device) const;
  /// Returns a contiguous copy, or the tensor itself if it is already contiguous. Gradients flow through the
  /// copy.
  [[nodiscard]] Tensor contiguous() const;
  /// Returns a contiguous copy in new memory. Gradients flow through the copy.
  [[nodiscard]] Tensor clone() const;

  /// Returns the value of a one-element tensor, converted to `T`. Waits for the device.
  template <Element T>
  T item() const;
  /// Returns the elements in row-major order, converted to `T`. Waits for the device.
  template <Element T>
  std::vector<T> to_vector() const;
  /// Copies the elements to `destination` in row-major order, converted to `T`. The sizes must be equal.
  /// Waits for the device.
  template <Element T>
  void copy_to(std::span<T> destination) const {
    read(destination.data(), std::ssize(destination), dtype_of<T>);
  }
  /// Copies the elements to host memory in row-major order, without converting them. `bytes` must be their
  /// exact total size. Waits for the device.
  void copy_to_memory(void* destination, std::size_t bytes) const;

  /// Overwrites this tensor with `source`, broadcasting it if necessary. Every view of the same memory sees
  /// the change. `source` may be on any device, but must have this tensor's type.
  const Tensor& copy_from(const Tensor& source) const;
  /// Sets every element to `value`. Every view of the same memory sees the change.
  const Tensor& fill(Scalar value) const;

  /// Frees the tensor's memory now, even if other handles or views refer to it. Using the values afterwards,
  /// through any of them, throws a ValueError.
  void release() const;

  /// Returns whether gradients are computed for this tensor, or for any tensor that it was computed from.
  bool requires_grad() const;
  /// Sets whether backward() computes a gradient for this tensor, and returns the tensor. The tensor must be
  /// floating-point, and must be a leaf of the graph; call detach() first on the result of an op.
  Tensor set_requires_grad(bool required = true) const;
  /// Returns the gradient accumulated since the last clear_grad(), or an undefined tensor if there is none.
  Tensor grad() const;
  /// Discards the accumulated gradient, so that grad() is undefined again.
  void clear_grad() const;
  /// Returns a view of the same memory through which no gradient flows.
  [[nodiscard]] Tensor detach() const;
  /// Computes the gradients of this one-element tensor, and adds them to the grad() of every leaf tensor that
  /// requires a gradient. Frees the graph unless `retain_graph` is set.
  void backward(const BackwardOptions& options = {}) const;
  /// Runs the backward pass from a tensor of any shape. `gradient` is the gradient with respect to this
  /// tensor.
  void backward(const Tensor& gradient, const BackwardOptions& options = {}) const;

 private:
  friend struct TensorImpl;
  static Tensor from_values(const void* data, std::int64_t count, const std::optional<Shape>& shape, DType);
  void read(void* destination, std::int64_t count, DType dtype) const;
  void read_item(void* destination, DType dtype) const;

  std::shared_ptr<TensorImpl> impl_;
};

/// A list of tensors.
using Tensors = std::vector<Tensor>;

/// Returns a new tensor with uninitialised elements.
TARE_API Tensor empty(const Shape& shape, const TensorOptions& options = {});
/// Returns a new tensor filled with `value`. Its type comes from `options`, not from `value`.
TARE_API Tensor full(const Shape& shape, Scalar value, const TensorOptions& options = {});
/// Returns a new tensor filled with 0.
TARE_API Tensor zeros(const Shape& shape, const TensorOptions& options = {});
/// Returns a new tensor filled with 1.
TARE_API Tensor ones(const Shape& shape, const TensorOptions& options = {});
/// Returns a tensor that has a shape and a type but no values and no memory. Pass it to Trainer::plan() in
/// place of a real batch.
TARE_API Tensor placeholder(const Shape& shape, DType dtype = float32);
/// Returns options with the type and device of `x`, as in `zeros({3}, like(x))`.
TARE_API TensorOptions like(const Tensor& x);

/// Formats the values, followed by the type, shape and device. A tensor of more than 1,000 elements is
/// abbreviated. You can call this function from a debugger.
TARE_API std::string to_string(const Tensor& x);
TARE_API std::ostream& operator<<(std::ostream& out, const Tensor& x);

template <class Range, Element T>
Tensor Tensor::from(const Range& values, const std::optional<Shape>& shape) {
  const auto first = std::begin(values);
  if constexpr (std::contiguous_iterator<std::remove_const_t<decltype(first)>>) {
    return from_values(std::to_address(first), std::end(values) - first, shape, dtype_of<T>);
  } else {
    using Stored = std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>;  // vector<bool> packs bits.
    const std::vector<Stored> copy(first, std::end(values));
    return from_values(copy.data(), std::ssize(copy), shape, dtype_of<T>);
  }
}

template <Element T>
T Tensor::item() const {
  T value{};
  read_item(&value, dtype_of<T>);
  return value;
}

template <Element T>
std::vector<T> Tensor::to_vector() const {
  std::vector<std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>> values(elements());
  read(values.data(), elements(), dtype_of<T>);
  if constexpr (std::same_as<T, bool>) {
    return {values.begin(), values.end()};
  } else {
    return values;
  }
}

}  // namespace tare
