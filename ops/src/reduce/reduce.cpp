#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include <array>
#include <numeric>

#include "autograd/node.h"
#include "dispatch/mode.h"
#include "reduce/axes.h"
#include "reduce/op.h"
#include "replica/samples.h"
#include "replicas/across.h"
#include "tensor/elementwise.h"
#include "tensor/lengths.h"
#include "tensor/subview.h"

namespace tare {
namespace {

using Kind = Reduce::Kind;

std::string_view name_of(Kind kind) {
  constexpr std::array names = {"sum", "mean", "norm", "prod", "max", "min", "argmax", "argmin"};
  return names[static_cast<std::size_t>(kind)];
}

/// A reduction of one tensor's axes, with what its gradient needs to know of them.
class Reduction {
 public:
  Reduction(Kind kind, const Tensor& x, const Axes& axes)
      : kind_(kind),
        shape_(x.shape()),
        axes_(name_of(kind), shape_, axes),
        count_over_replicas_(count_over_replicas(x, axes_.list, axes_.count)) {
    if (count_over_replicas_ && kind > Kind::mean) refuse_mixing(name_of(kind), x);
  }

  Tensor run(const Tensor& x, const ReduceOptions& options) const {
    return move_sample_axis(compute(x, options), x, [&](int axis) {
      const auto later = std::ranges::lower_bound(axes_.list, axis);
      if (later != axes_.list.end() && *later == axis) return -1;
      return options.keepdims ? axis : axis - static_cast<int>(later - axes_.list.begin());
    });
  }

  /// A result, or its gradient, with the reduced axes back in place.
  Tensor aligned(const Tensor& y) const { return reshape(y, axes_.kept); }
  Tensor spread(const Tensor& y) const { return broadcast_to(aligned(y), shape_); }
  Tensor sum_of(const Tensor& x) const { return sum(x, axes_.list, {.keepdims = true}); }
  std::int64_t count() const { return axes_.count; }
  /// If it runs over the samples of a batch that is split.
  std::optional<std::int64_t> whole_count() const { return count_over_replicas_; }

 private:
  Tensor compute(const Tensor& x, const ReduceOptions& options) const {
    const NoGrad no_grad;
    // In a recording, a cast that is an op of its own lets the sum fuse, and takes no memory.
    if (current_mode() == Mode::record && kind_ <= Kind::mean &&
        (x.dtype() == bfloat16 || x.dtype() == float16))
      return compute(x.to(float32), options).to(x.dtype());
    const Shape result = axes_.result(options.keepdims);
    const std::vector<int>& axes = axes_.list;
    const int first = axes.empty() ? 0 : axes.front();
    const int last = first + static_cast<int>(axes.size());
    if (axes.empty() || axes.back() == last - 1) {
      Tensor y = dispatch(Reduce(kind_, fold(shape_, first, last), result), {x})[0];
      return first >= 2 ? inherit_lengths(y, x) : y;
    }
    // Scattered axes are brought together at the end, which costs a copy.
    std::vector<int> order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_partition(order, [&](int axis) { return !std::ranges::binary_search(axes, axis); });
    Tensor y = dispatch(Reduce(kind_, {axes_.kept.elements(), count(), 1}, result), {transpose(x, order)})[0];
    return first >= 2 ? inherit_lengths(y, x) : y;
  }

  Kind kind_;
  Shape shape_;
  ReducedAxes axes_;
  std::optional<std::int64_t> count_over_replicas_;
};

Tensor extreme(Kind kind, const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  const Reduction r(kind, x, axes);
  Tensor y = r.run(x, options);
  if (!needs_grad(x)) return y;
  return note_gradient(name_of(kind), x, y, [r, x = Saved(x), y = Saved(y)](const Tensor& g) {
    const Tensor wins = logical_or(x.get() == r.aligned(y.get()), isnan(x.get()));
    return where(wins, r.aligned(g) / r.sum_of(wins), 0);
  });
}

}  // namespace

ReducedAxes::ReducedAxes(std::string_view op, const Shape& shape, const Axes& axes) : kept(shape) {
  if (axes.list) {
    for (const int axis : *axes.list) list.push_back(checked_axis(op, axis, shape));
  } else {
    list.resize(shape.rank());
    std::iota(list.begin(), list.end(), 0);
  }
  std::ranges::sort(list);
  if (const auto twice = std::ranges::adjacent_find(list); twice != list.end()) {
    fail<ShapeError>("{}: axis {} is given twice", op, *twice);
  }
  for (const int axis : list) count *= std::exchange(kept[axis], 1);
}

Shape ReducedAxes::result(bool keepdims) const {
  Shape shape = kept;
  for (std::size_t i = list.size(); !keepdims && i-- > 0;) shape.erase(list[i]);
  return shape;
}

std::string_view Reduce::name() const { return name_of(kind); }

Specs Reduce::infer(const Specs& inputs) const {
  const DType dtype = inputs[0].dtype;
  if (kind <= Kind::prod) return {TensorSpec::dense(result, is_floating(dtype) ? dtype : int64)};
  if (folded.extent == 0) {
    fail<ShapeError>("{}: got the shape {}, and an empty axis has no extreme", name(), inputs[0].shape);
  }
  return {TensorSpec::dense(result, kind >= Kind::argmax ? int64 : dtype)};
}

Tensor sum(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  const Reduction r(Kind::sum, x, axes);
  const Tensor y = note_gradient("sum", x, r.run(x, options), [r](const Tensor& g) { return r.spread(g); });
  return r.whole_count() ? sum_over_replicas(y) : y;
}

Tensor mean(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  if (x.dtype() == int64) return mean(x.to(float64), axes, options).to(float32);  // Its sum could overflow.
  const Reduction r(Kind::mean, x, axes);
  if (!is_floating(x.dtype()))
    return (sum(x, axes, options).to(float64) / r.whole_count().value_or(r.count())).to(float32);
  if (const auto count = r.whole_count())
    return (sum(x.to(compute_type(x.dtype())), axes, options) / *count).to(x.dtype());
  return note_gradient("mean", x, r.run(x, options),
                       [r](const Tensor& g) { return r.spread(g / r.count()); });
}

Tensor euclidean_norm(const Tensor& x, const ReducedAxes& axes) {
  return Reduction(Kind::norm, x, axes.list).run(x, {.keepdims = true});
}

Tensor prod(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  const Reduction r(Kind::prod, x, axes);
  return note_gradient("prod", x, r.run(x, options), [r, x = Saved(x)](const Tensor& g) {
    // The product of the other elements, found without dividing by zero.
    const Tensor is_zero = x.get() == 0;
    const Tensor factors = where(is_zero, 1, x.get());
    const Tensor others = r.run(factors, {.keepdims = true}) / factors;
    return where(r.sum_of(is_zero) == is_zero, r.aligned(g) * others, 0);
  });
}

Tensor max(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return extreme(Kind::max, x, axes, options);
}

Tensor min(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return extreme(Kind::min, x, axes, options);
}

Tensor argmax(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return Reduction(Kind::argmax, x, axes).run(x, options);
}

Tensor argmin(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return Reduction(Kind::argmin, x, axes).run(x, options);
}

}  // namespace tare
