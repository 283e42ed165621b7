// Reductions that are composed of the basic ones. A compiled step fuses each sum with what feeds it.
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include <cmath>

#include "autograd/node.h"
#include "base/fail.h"
#include "reduce/axes.h"
#include "replica/samples.h"
#include "sequence/padding.h"

namespace tare {
namespace {

constexpr ReduceOptions keep{.keepdims = true};

/// Converts `x` to a type that can hold its squares, and zeroes its padding, where an infinity would make the
/// gradient NaN.
Tensor widened(const Tensor& x) {
  return fill_padding(x.to(is_floating(x.dtype()) && x.dtype() != float64 ? float32 : float64));
}

/// Converts a widened result that still has its reduced axes to its final type and shape.
Tensor finished(const Tensor& y, const Tensor& x, const ReducedAxes& axes, bool keepdims) {
  Tensor result = y;
  for (std::size_t i = axes.list.size(); !keepdims && i-- > 0;) result = squeeze(result, axes.list[i]);
  return result.to(is_floating(x.dtype()) ? x.dtype() : float32);
}

Tensor variance(std::string_view op, const Tensor& x, const ReducedAxes& axes, double ddof) {
  if (!(ddof >= 0)) fail<ValueError>("{}: got a ddof of {}, expected at least 0", op, ddof);
  // The rounding error of a large mean can be as large as the spread of the data, so the remaining mean is
  // subtracted a second time.
  const Tensor shifted = x - mean(x.detach(), axes.list, keep);
  Tensor spread = mean(square(shifted - mean(shifted, axes.list, keep)), axes.list, keep);
  if (ddof == 0) return spread;
  if (const Tensor real = masked_along(x, axes.list, std::nullopt).real; real.defined()) {
    const Tensor count = count_of_real(real, x.shape(), axes, keep).to(x.dtype());
    return spread * where(count > 0, count / maximum(count - ddof, 0), 0);
  }
  const auto count = static_cast<double>(count_over_replicas(x, axes.list, axes.count).value_or(axes.count));
  const NotCompared not_compared;
  return spread * (count / std::max(count - ddof, 0.0));
}

/// Computes the norm for a finite `ord`. `x` must not need a gradient.
Tensor power_norm(const Tensor& x, const ReducedAxes& axes, double ord) {
  if (ord == 2) return euclidean_norm(x, axes);
  // Dividing by the dominant element keeps the powers from overflowing.
  const Tensor size = abs(x);
  const Tensor extreme = ord > 0 ? max(size, axes.list, keep) : min(size, axes.list, keep);
  const Tensor unit = where(logical_and(extreme > 0, isfinite(extreme)), extreme, 1);
  return unit * pow(sum(pow(size / unit, ord), axes.list, keep), 1 / ord);
}

Tensor kept_norm(const Tensor& x, const ReducedAxes& axes, double ord) {
  if (ord == 0) return sum(abs(sign(x)), axes.list, keep);
  if (ord == 1 || axes.count == 0) return sum(abs(x), axes.list, keep);
  if (std::isinf(ord)) return ord > 0 ? max(abs(x), axes.list, keep) : min(abs(x), axes.list, keep);
  Tensor y = power_norm(x.detach(), axes, ord);
  if (!needs_grad(x)) return y;
  return note_gradient_from_output(
      "norm", x, y, [ord, input = Saved(x)](const Tensor& g, const Tensor& result) {
        // The values that where() discards must be finite too, or second derivatives would be NaN.
        const Tensor share = input.get() / (creates_graph() ? where(result == 0, 1, result) : result);
        if (ord == 2) return where(result == 0, 0, g * share);
        return where(logical_or(result == 0, share == 0), 0,
                     g * sign(share) * pow(where(share == 0, 1, abs(share)), ord - 1));
      });
}

}  // namespace

Tensor any(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return sum(x.to(boolean), ReducedAxes("any", x.shape(), axes).list, options) > 0;
}

Tensor all(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return sum(logical_not(x.to(boolean)), ReducedAxes("all", x.shape(), axes).list, options) == 0;
}

Tensor logsumexp(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  const ReducedAxes reduced("logsumexp", x.shape(), axes);
  for (const int axis : reduced.list) require_unmixed("logsumexp", x, axis);
  const Tensor wide = masked_along(widened(x), reduced.list, -HUGE_VAL).values;
  const Tensor top = reduced.count > 0 ? max(wide.detach(), reduced.list, keep) : zeros({}, like(wide));
  const Tensor shift = where(isfinite(top), top, 0);
  const Tensor total = sum(exp(wide - shift), reduced.list, keep);
  const Tensor nothing = total == 0;  // log() must not see a 0, or the gradient would be NaN.
  return finished(where(nothing, -INFINITY, log(where(nothing, 1, total)) + shift), x, reduced,
                  options.keepdims);
}

Tensor var(const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  const ReducedAxes reduced("var", x.shape(), axes);
  return finished(variance("var", widened(x), reduced, options.ddof), x, reduced, options.keepdims);
}

Tensor stddev(const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  const ReducedAxes reduced("stddev", x.shape(), axes);
  const Tensor squared = variance("stddev", widened(x), reduced, options.ddof);
  const Tensor is_flat = squared == 0;
  return finished(where(is_flat, 0, sqrt(where(is_flat, 1, squared))), x, reduced, options.keepdims);
}

Tensor norm(const Tensor& x, const Axes& axes, const NormOptions& options) {
  if (std::isnan(options.ord)) fail<ValueError>("norm: got an ord of NaN, expected a number or infinity");
  const ReducedAxes reduced("norm", x.shape(), axes);
  return finished(kept_norm(widened(x), reduced, options.ord), x, reduced, options.keepdims);
}

}  // namespace tare
