// Reductions over all axes, one, or several.
//
//   sum(x);   mean(x, -1);   max(x, {1, 2}, {.keepdims = true});
//
// Floating-point sums accumulate in float64 on every device. Sums and products of integers are int64.
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// Negative axes count from the end. The default is all of them.
struct Axes {
  Axes() = default;
  Axes(int axis) : list(std::vector{axis}) {}
  /// As in `max(x, 0.0)`, where maximum() is meant.
  template <class T>
    requires(std::floating_point<T> || std::same_as<T, bool>)
  Axes(T axis) = delete;
  Axes(std::initializer_list<int> axes) : list(axes) {}
  Axes(std::vector<int> axes) : list(std::move(axes)) {}

  std::optional<std::vector<int>> list;
};

struct ReduceOptions {
  bool keepdims = false;  ///< Leave each reduced axis in the shape, with an extent of 1.
};

TARE_API Tensor sum(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
TARE_API Tensor mean(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
TARE_API Tensor prod(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// NaN wins. Ties share the gradient equally.
TARE_API Tensor max(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
TARE_API Tensor min(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// The first position of the extreme, as int64; over several axes, a position in their row-major order.
TARE_API Tensor argmax(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
TARE_API Tensor argmin(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});

/// Whether any element, or every one, is other than 0.
TARE_API Tensor any(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
TARE_API Tensor all(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});

/// log(sum(exp(x))), without overflow. Where all elements are -infinity so is the result, with gradient 0.
TARE_API Tensor logsumexp(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});

struct VarianceOptions {
  bool keepdims = false;
  double ddof = 0;  ///< The sum of squares is divided by the number of elements less this.
};

TARE_API Tensor var(const Tensor& x, const Axes& axes = {}, const VarianceOptions& options = {});
/// NumPy's std. Where it is 0, so is its gradient.
TARE_API Tensor stddev(const Tensor& x, const Axes& axes = {}, const VarianceOptions& options = {});

struct NormOptions {
  bool keepdims = false;
  double ord = 2;  ///< Any power, or plus or minus infinity. 0 counts the elements other than 0.
};

/// The norm of the elements as one vector, however many axes they span. Its gradient at 0 is 0.
TARE_API Tensor norm(const Tensor& x, const Axes& axes = {}, const NormOptions& options = {});

/// Running totals along `axis`; without one, of the flattened tensor.
TARE_API Tensor cumsum(const Tensor& x, std::optional<int> axis = {});

}  // namespace tare
