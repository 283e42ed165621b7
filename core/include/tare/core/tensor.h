// A strided array on one device. A Tensor is a handle: a copy is the same tensor, and clone() makes another.
//
//   Tensor w = Tensor::from({1.0f, 2.0f, 3.0f, 4.0f}, {2, 2}).set_requires_grad();
//   sum(w * w).backward();
//   std::cout << w.grad();   // [[2, 4],
//                            //  [6, 8]] float32 [2, 2] on cpu
//
// Maths, views and indexing are free functions, in <tare/ops/...>.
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

struct TensorOptions {
  DType dtype = float32;
  std::optional<Device> device = {};  ///< default_device() if absent.
  bool requires_grad = false;
};

struct BackwardOptions {
  bool retain_graph = false;  ///< Keep the saved tensors, so that backward() can run again.
};

class TARE_API Tensor {
 public:
  /// No tensor at all: defined() is false, and any other use is an error.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) = default;
  ~Tensor() = default;
  /// Makes this handle refer to another tensor. So `x[0] = y` would change nothing, and does not compile: to
  /// write values, use `x[0].copy_from(y)`.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & = default;

  /// Copies C++ values to a new tensor on the host, of their own type. Without a shape it has one axis.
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
  /// Copies row-major elements from host memory to a new tensor on the host.
  static Tensor from_memory(const void* data, const Shape& shape, DType dtype);

  bool defined() const { return impl_ != nullptr; }
  const Shape& shape() const;
  const Strides& strides() const;
  int rank() const { return shape().rank(); }
  std::int64_t elements() const { return shape().elements(); }
  DType dtype() const;
  Device device() const;
  /// Whether the elements lie in row-major order without gaps.
  bool is_contiguous() const;
  /// Of the sequences in a padded [batch, time, ...], as int64; otherwise undefined. See with_lengths().
  Tensor lengths() const;
  /// Whether both handles refer to one tensor.
  bool is(const Tensor& other) const { return impl_ == other.impl_; }

  /// A view of one entry along the first axis; negative positions count from the end.
  Tensor operator[](std::int64_t position) const;
  Tensor operator[](std::floating_point auto position) const = delete;

  // These return the tensor itself if it is already as asked. Gradients flow through them.
  [[nodiscard]] Tensor to(DType dtype) const;
  [[nodiscard]] Tensor to(Device device) const;
  [[nodiscard]] Tensor contiguous() const;
  [[nodiscard]] Tensor clone() const;

  // Reading waits for the device, and converts to the type asked for.
  template <Element T>
  T item() const;
  template <Element T>
  std::vector<T> to_vector() const;
  template <Element T>
  void copy_to(std::span<T> destination) const {
    read(destination.data(), std::ssize(destination), dtype_of<T>);
  }
  /// Writes the elements as they are stored, in row-major order. `bytes` must be their exact size.
  void copy_to_memory(void* destination, std::size_t bytes) const;

  // Writing in place is seen by every view of the same memory. See also `+=` and its siblings.
  /// Broadcasts `source`, which must have this tensor's type, from any device.
  const Tensor& copy_from(const Tensor& source) const;
  const Tensor& fill(Scalar value) const;

  /// Frees the memory now, for every handle and view that shows it. Using its values afterwards is an error.
  void release() const;

  bool requires_grad() const;
  /// Marks a floating-point tensor that no op produced as one to differentiate with respect to.
  Tensor set_requires_grad(bool required = true) const;
  /// The sum of the gradients since clear_grad(); undefined if there were none.
  Tensor grad() const;
  void clear_grad() const;
  /// A view of the same memory through which no gradient flows.
  [[nodiscard]] Tensor detach() const;
  /// Adds the gradient of this one-element tensor to the grad() of every tensor that requires it.
  void backward(const BackwardOptions& options = {}) const;
  /// The same for any shape, given the gradient with respect to this tensor.
  void backward(const Tensor& gradient, const BackwardOptions& options = {}) const;

 private:
  friend struct TensorImpl;
  static Tensor from_values(const void* data, std::int64_t count, const std::optional<Shape>& shape, DType);
  void read(void* destination, std::int64_t count, DType dtype) const;
  void read_item(void* destination, DType dtype) const;

  std::shared_ptr<TensorImpl> impl_;
};

using Tensors = std::vector<Tensor>;

/// A tensor whose elements are not yet set.
TARE_API Tensor empty(const Shape& shape, const TensorOptions& options = {});
TARE_API Tensor full(const Shape& shape, Scalar value, const TensorOptions& options = {});
TARE_API Tensor zeros(const Shape& shape, const TensorOptions& options = {});
TARE_API Tensor ones(const Shape& shape, const TensorOptions& options = {});
/// Stands for a batch in Trainer::plan(). It has a shape and a type, but no values and no memory.
TARE_API Tensor placeholder(const Shape& shape, DType dtype = float32);
/// The type and device of `x`, as in `zeros({3}, like(x))`.
TARE_API TensorOptions like(const Tensor& x);

/// The values, shortened if there are many, then the type, shape and device. A debugger can call it.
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
