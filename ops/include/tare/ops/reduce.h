// Reductions over one axis, several axes or all of them.
//
//   sum(x);   mean(x, -1);   max(x, {1, 2}, {.keepdims = true});
//
// Floating-point sums accumulate in float64 on every device. Sums and products of integers are int64, and the
// mean or variance of integers is float32.
//
// A reduction over the time axis of a padded batch leaves the padding out, so
// `mean(cross_entropy(logits, y))` is the mean over the real tokens. For an empty sequence, mean(), max() and
// min() give 0.
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// The axes to reduce: one axis, a list of axes, or by default all axes. Negative axes count from the end.
struct Axes {
  Axes() = default;
  Axes(int axis) : list(std::vector{axis}) {}
  /// Deleted, so that `max(x, 0.0)` does not compile where maximum() is meant.
  template <class T>
    requires(std::floating_point<T> || std::same_as<T, bool>)
  Axes(T axis) = delete;
  Axes(std::initializer_list<int> axes) : list(axes) {}
  Axes(std::vector<int> axes) : list(std::move(axes)) {}

  std::optional<std::vector<int>> list;
};

/// Options that most reductions share.
struct ReduceOptions {
  bool keepdims = false;  ///< If true, each reduced axis stays in the shape, with an extent of 1.
};

/// Returns the sum of the elements along `axes`.
TARE_API Tensor sum(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// Returns the mean of the elements along `axes`.
TARE_API Tensor mean(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// Returns the product of the elements along `axes`.
TARE_API Tensor prod(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// Returns the largest element along `axes`, or NaN if any element is NaN. Tied elements share the gradient
/// equally.
TARE_API Tensor max(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// Returns the smallest element along `axes`, or NaN if any element is NaN. Tied elements share the gradient
/// equally.
TARE_API Tensor min(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// Returns the int64 index of the first largest element along `axes`, where NaN counts as the largest. With
/// several axes, the index refers to those axes flattened in row-major order.
TARE_API Tensor argmax(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// Returns the int64 index of the first smallest element along `axes`, where NaN counts as the smallest. With
/// several axes, the index refers to those axes flattened in row-major order.
TARE_API Tensor argmin(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});

/// Returns a bool tensor that is true where any element along `axes` is non-zero.
TARE_API Tensor any(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// Returns a bool tensor that is true where every element along `axes` is non-zero.
TARE_API Tensor all(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});

/// Returns `log(sum(exp(x)))` along `axes`, computed without overflow. If all the elements are minus
/// infinity, the result is minus infinity and the gradient is 0.
TARE_API Tensor logsumexp(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});

/// Options of var() and stddev().
struct VarianceOptions {
  bool keepdims = false;  ///< If true, each reduced axis stays in the shape, with an extent of 1.
  double ddof = 0;        ///< The divisor is the number of elements minus `ddof`. PyTorch's default is 1.
};

/// Returns the variance of the elements along `axes`.
TARE_API Tensor var(const Tensor& x, const Axes& axes = {}, const VarianceOptions& options = {});
/// Returns the standard deviation along `axes`, like NumPy's `std`. Where the result is 0, its gradient is 0.
TARE_API Tensor stddev(const Tensor& x, const Axes& axes = {}, const VarianceOptions& options = {});

/// Options of norm().
struct NormOptions {
  bool keepdims = false;  ///< If true, each reduced axis stays in the shape, with an extent of 1.
  /// The order of the norm: any number, or plus or minus infinity. An order of 0 counts the non-zero
  /// elements.
  double ord = 2;
};

/// Returns the vector norm of the elements along `axes`. Unlike in NumPy, it is never a matrix norm, however
/// many axes are given. Where the norm is 0, its gradient is 0.
TARE_API Tensor norm(const Tensor& x, const Axes& axes = {}, const NormOptions& options = {});

/// Returns the cumulative sum along `axis`, or of the flattened tensor if no axis is given. The padding of a
/// padded batch is left out of the sums.
TARE_API Tensor cumsum(const Tensor& x, std::optional<int> axis = {});

}  // namespace tare
