// The basic reductions and their gradients, with their handling of padded and split batches.
#include <tare/ops/assemble.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include <array>
#include <numeric>

#include "autograd/node.h"
#include "autograd/subview.h"
#include "dispatch/elementwise.h"
#include "reduce/axes.h"
#include "reduce/op.h"
#include "replica/samples.h"
#include "replicas/across.h"
#include "sequence/padding.h"
#include "tensor/axes.h"
#include "tensor/tracer.h"

namespace tare {
namespace {

std::string_view name_of(Reduce::Kind kind) {
  constexpr std::array names = {"sum", "mean", "norm", "prod", "max", "min", "argmax", "argmin"};
  return names[static_cast<std::size_t>(kind)];
}

/// A reduction over some axes of one tensor, with the shapes that its gradient needs.
class Reduction {
 public:
  Reduction(Reduce::Kind kind, const Tensor& x, const Axes& axes)
      : kind_(kind),
        shape_(x.shape()),
        axes_(name_of(kind), shape_, axes),
        count_over_replicas_(count_over_replicas(x, axes_.list, axes_.count)) {
    if (count_over_replicas_ && kind > Reduce::Kind::mean) refuse_mixing(name_of(kind), x);
  }

  Tensor run(const Tensor& x, const ReduceOptions& options) const {
    const WithinShard within_shard;  // The caller combines the replicas' results.
    return compute(x, options);
  }

  /// Returns a result, or its gradient, with the reduced axes restored as extents of 1.
  Tensor aligned(const Tensor& y) const { return reshape(y, axes_.kept); }
  Tensor spread(const Tensor& y) const { return broadcast_to(aligned(y), shape_); }
  Tensor sum_of(const Tensor& x) const { return sum(x, axes_.list, {.keepdims = true}); }
  const std::vector<int>& axes() const { return axes_.list; }
  std::int64_t count() const { return axes_.count; }
  /// Returns the count over all replicas, if the reduction covers the samples of a split batch.
  std::optional<std::int64_t> whole_count() const { return count_over_replicas_; }

 private:
  Tensor compute(const Tensor& x, const ReduceOptions& options) const {
    const NoGrad no_grad;
    // In a trace, a separate cast to float32 lets the sum fuse with it, so the cast needs no memory.
    if (current_mode() == Mode::trace && kind_ <= Reduce::Kind::mean &&
        (x.dtype() == bfloat16 || x.dtype() == float16))
      return compute(x.to(float32), options).to(x.dtype());
    const Shape result = axes_.result(options.keepdims);
    const std::vector<int>& axes = axes_.list;
    const int first = axes.empty() ? 0 : axes.front();
    const int last = first + static_cast<int>(axes.size());
    if (axes.empty() || axes.back() == last - 1) {
      Reduce op(kind_, fold(shape_, first, last), result);
      for (int axis = 0; axis < x.rank(); ++axis) op.map.set(axis, place_of(axis, options));
      return dispatch(op, {x})[0];
    }
    // Axes that are not adjacent are moved together to the end, which costs a copy.
    std::vector<int> order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_partition(order, [&](int axis) { return !std::ranges::binary_search(axes, axis); });
    Reduce op(kind_, {axes_.kept.elements(), count(), 1}, result);
    for (int axis = 0; axis < x.rank(); ++axis) op.map.set(axis, place_of(order[axis], options));
    return dispatch(op, {transpose(x, order)})[0];
  }

  int place_of(int axis, const ReduceOptions& options) const {
    const auto later = std::ranges::lower_bound(axes_.list, axis);
    if (later != axes_.list.end() && *later == axis) return AxisMap::reduced;
    return options.keepdims ? axis : axis - static_cast<int>(later - axes_.list.begin());
  }

  Reduce::Kind kind_;
  Shape shape_;
  ReducedAxes axes_;
  std::optional<std::int64_t> count_over_replicas_;
};

Masked masked(Reduce::Kind kind, const Tensor& x, const Axes& axes) {
  if (padded_axes(x).empty()) return {x, {}};
  const Scalar neutral = kind == Reduce::Kind::max || kind == Reduce::Kind::argmax ? lowest_of(x.dtype())
                         : kind == Reduce::Kind::min || kind == Reduce::Kind::argmin
                             ? highest_of(x.dtype())
                             : Scalar(kind == Reduce::Kind::prod ? 1 : 0);
  return masked_along(x, ReducedAxes(name_of(kind), x.shape(), axes).list, neutral);
}

Tensor position_of_extreme(Reduce::Kind kind, const Tensor& given, const Axes& axes,
                           const ReduceOptions& options) {
  const Tensor x = masked(kind, given, axes).values;
  return Reduction(kind, x, axes).run(x, options);
}

Tensor extreme(Reduce::Kind kind, const Tensor& given, const Axes& axes, const ReduceOptions& options) {
  const auto [x, real] = masked(kind, given, axes);
  const Reduction r(kind, x, axes);
  Tensor y = r.run(x, options);
  if (needs_grad(x)) {
    note_gradient_from_output(
        name_of(kind), x, y, [r, saved = Saved(x)](const Tensor& g, const Tensor& result) {
          const Tensor wins = logical_or(saved.get() == r.aligned(result), isnan(saved.get()));
          return where(wins, r.aligned(g) / r.sum_of(wins), 0);
        });
  }
  return real.defined() ? where(any(real, axes, options), y, false) : y;
}

/// Computes a product by repeatedly multiplying halves. It never divides, so derivatives of every order are
/// correct where an element is 0.
Tensor product_of_halves(Tensor x, const std::vector<int>& axes) {
  for (const int axis : axes) {
    while (x.shape()[axis] != 1) {
      std::vector<Margin> to_even(x.rank());
      to_even[axis].after = x.shape()[axis] == 0 ? 2 : x.shape()[axis] % 2;
      const Tensors halves = split(pad(x, to_even, 1), 2, axis);
      x = halves[0] * halves[1];
    }
  }
  return x;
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

std::vector<int> Reduce::row_axes(const Signature& signature, std::int64_t rows) const {
  if (folded.outer == 1 && kind == Reduce::Kind::sum && folded.extent % rows == 0) return {0, whole};
  return first_axes(signature, folded.outer, rows);
}

std::shared_ptr<const Op> Reduce::for_rows(std::int64_t count, std::int64_t rows, const Shape& part) const {
  Folded fewer = folded;
  std::int64_t& divided = folded.outer == 1 ? fewer.extent : fewer.outer;
  divided = divided / rows * count;
  return std::make_shared<Reduce>(kind, fewer, part);
}

Specs Reduce::infer(const Specs& inputs) const {
  const DType dtype = inputs[0].dtype;
  if (kind <= Reduce::Kind::prod) return {TensorSpec::dense(result, is_floating(dtype) ? dtype : int64)};
  if (folded.extent == 0) {
    fail<ShapeError>("{}: got the shape {}, but an empty axis has no largest or smallest element", name(),
                     inputs[0].shape);
  }
  return {TensorSpec::dense(result, kind >= Reduce::Kind::argmax ? int64 : dtype)};
}

Tensor count_of_real(const Tensor& real, const Shape& shape, const ReducedAxes& axes,
                     const ReduceOptions& options) {
  std::int64_t each = 1;
  for (const int axis : axes.list) each *= real.shape()[axis] == 1 ? shape[axis] : 1;
  return sum(real, axes.list, options) * each;
}

Tensor sum(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  const Tensor terms = masked(Reduce::Kind::sum, x, axes).values;
  const Reduction r(Reduce::Kind::sum, terms, axes);
  const Tensor y =
      note_gradient("sum", terms, r.run(terms, options), [r](const Tensor& g) { return r.spread(g); });
  return r.whole_count() ? sum_over_replicas(y) : y;
}

Tensor mean(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  if (x.dtype() == int64) return mean(x.to(float64), axes, options).to(float32);  // Its sum could overflow.
  if (const auto [values, real] = masked(Reduce::Kind::mean, x, axes); real.defined()) {
    const Tensor count = count_of_real(real, x.shape(), ReducedAxes("mean", x.shape(), axes), options);
    const DType result = is_floating(x.dtype()) ? x.dtype() : float32;
    return (sum(values.to(is_floating(x.dtype()) ? compute_type(result) : float64), axes, options) /
            maximum(count, 1))
        .to(result);
  }
  const Reduction r(Reduce::Kind::mean, x, axes);
  const NotCompared not_compared;
  if (!is_floating(x.dtype()))
    return (sum(x, axes, options).to(float64) / r.whole_count().value_or(r.count())).to(float32);
  if (const auto count = r.whole_count())
    return (sum(x.to(compute_type(x.dtype())), axes, options) / *count).to(x.dtype());
  return note_gradient("mean", x, r.run(x, options),
                       [r](const Tensor& g) { return r.spread(g / r.count()); });
}

Tensor euclidean_norm(const Tensor& x, const ReducedAxes& axes) {
  const Tensor values = masked(Reduce::Kind::norm, x, axes.list).values;
  return Reduction(Reduce::Kind::norm, values, axes.list).run(values, {.keepdims = true});
}

Tensor prod(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  const Tensor values = masked(Reduce::Kind::prod, x, axes).values;
  const Reduction r(Reduce::Kind::prod, values, axes);
  const Tensor y =
      note_gradient("prod", values, r.run(values, options), [r, saved = Saved(values)](const Tensor& g) {
        // The gradient is the product of the other elements, computed without dividing by zero.
        const Tensor is_zero = saved.get() == 0;
        const Tensor factors = where(is_zero, 1, saved.get());
        const Tensor others = r.run(factors, {.keepdims = true}) / factors;
        return where(r.sum_of(is_zero) == is_zero, r.aligned(g) * others, 0);
      });
  attach_decomposition(y, {values}, [r, shape = y.shape()](const Tensors& in) {
    return Tensors{reshape(product_of_halves(in[0], r.axes()), shape)};
  });
  return y;
}

Tensor max(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return extreme(Reduce::Kind::max, x, axes, options);
}

Tensor min(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return extreme(Reduce::Kind::min, x, axes, options);
}

Tensor argmax(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return position_of_extreme(Reduce::Kind::argmax, x, axes, options);
}

Tensor argmin(const Tensor& x, const Axes& axes, const ReduceOptions& options) {
  return position_of_extreme(Reduce::Kind::argmin, x, axes, options);
}

}  // namespace tare
