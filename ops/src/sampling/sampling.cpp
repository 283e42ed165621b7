// The random functions and dropout(), all built on the two ops in op.h.
#include <tare/ops/assemble.h>
#include <tare/ops/math.h>
#include <tare/ops/random.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include "dispatch/elementwise.h"
#include "elementwise/apply.h"
#include "replica/context.h"
#include "replica/samples.h"
#include "sampling/op.h"
#include "tensor/axes.h"
#include "tensor/impl.h"

namespace tare {
namespace {

Tensors with_step(Tensors inputs, const RandomKey& key, Device device) {
  if (key.step.defined()) inputs.push_back(key.step.to(device));
  return inputs;
}

/// Gives each element of `x` the random numbers that it would get in the whole batch. `draw(values, first)`
/// numbers the elements from `first` on, which is enough if the samples are on the first axis. Otherwise the
/// shard is padded out to the whole batch, and cut out again after the draw.
template <class Draw>
Tensor drawn_in_place(const Tensor& x, const AxisLabels& own, const Draw& draw) {
  const AxesIgnored axes_ignored;
  const auto& [first, count, total] = own.shard;
  const AxisPlace& place = own.samples;
  if (count == 0 || x.elements() == 0) return draw(x, 0);
  const std::int64_t inner =
      place ? place.inner * x.shape().slice(place.axis + 1, x.rank()).elements() : x.elements() / count;
  const std::int64_t outer = place ? x.elements() / (count * inner) : 1;
  if (outer == 1 || count == total) return draw(x, first * inner);
  const Tensor whole = pad(reshape(x, {outer, count, inner}), {{}, {first, total - first - count}, {}});
  return reshape(slice(draw(whole, 0), 1, {first, first + count}).contiguous(), x.shape());
}

Tensor uniform_in_compute_type(std::string_view op, const Shape& shape, const TensorOptions& options,
                               const Tensor& drawn_for = {}) {
  if (!is_floating(options.dtype))
    fail<TypeError>("{}: got {}, expected a floating-point type; see random_integers()", op, options.dtype);
  const RandomKey key = next_random_key();
  const AxisLabels own = samples_to_draw_for(shape, drawn_for);
  const Tensor y = drawn_in_place(empty(shape, {compute_type(options.dtype), options.device}), own,
                                  [&](const Tensor& values, std::int64_t first) {
                                    return dispatch(Uniform(key, first, values.shape(), values.dtype()),
                                                    with_step({}, key, values.device()), {values})[0];
                                  });
  return with_samples(y, own.samples, own.shard);
}

}  // namespace

Tensor random_uniform(const Shape& shape, const TensorOptions& options) {
  Tensor y = uniform_in_compute_type("random_uniform", shape, options);
  if (y.dtype() != options.dtype) {
    // Rounding to a 16-bit type could give 1, so round down to its precision.
    const double steps = options.dtype == bfloat16 ? 0x1p8 : 0x1p11;
    y = (floor(y * steps) / steps).to(options.dtype);
  }
  return y.set_requires_grad(options.requires_grad);
}

Tensor random_normal(const Shape& shape, const TensorOptions& options) {
  const Tensor radius = uniform_in_compute_type("random_normal", shape, options);
  const Tensor angle = uniform_in_compute_type("random_normal", shape, options);
  return apply({"random_normal", "BoxMuller"}, {radius, angle}, radius)
      .to(options.dtype)
      .set_requires_grad(options.requires_grad);
}

Tensor random_truncated_normal(const Shape& shape, const TensorOptions& options) {
  const Tensor share = uniform_in_compute_type("random_truncated_normal", shape, options);
  return apply({"random_truncated_normal", "TruncatedNormal"}, {share}, share)
      .to(options.dtype)
      .set_requires_grad(options.requires_grad);
}

Tensor random_integers(const Shape& shape, std::int64_t low, std::int64_t high,
                       std::optional<Device> device) {
  std::int64_t count = 0;
  if (__builtin_sub_overflow(high, low, &count) || count < 1 || count > std::int64_t{1} << 53U)
    fail<ValueError>(
        "random_integers: got the range {} to {}, expected a range that holds from 1 to 2^53 numbers", low,
        high);
  return (uniform_in_compute_type("random_integers", shape, {float64, device}) * count).to(int64) + low;
}

Tensor random_categorical(const Tensor& logits) {
  require_floating("random_categorical", logits.dtype());
  if (logits.rank() == 0 || logits.shape()[-1] == 0) {
    fail<ShapeError>("random_categorical: got logits of {}, expected [..., classes] with at least one class",
                     logits.shape());
  }
  // The Gumbel-max trick. In float64, rounding differences between devices do not change which class is
  // largest.
  const Tensor wide = logits.detach().to(float64);
  const Tensor share = uniform_in_compute_type("random_categorical", wide.shape(), like(wide), wide);
  const Tensor noise = -log(-log(maximum(share, 0x1p-54)));  // The lower bound keeps the noise finite.
  return argmax(wide - max(wide, -1, {.keepdims = true}) + noise, -1);
}

Backward Dropout::gradient(const Tensors& inputs, const Tensors& /*outputs*/) const {
  return [op = *this, step = save_if(has_step, inputs.back())](const Tensors& g) {
    Tensors gradients = dispatch(op, step ? Tensors{g[0], step.get()} : Tensors{g[0]});
    gradients.resize(step ? 2 : 1);
    return gradients;
  };
}

Tensor dropout(const Tensor& x, double rate) {
  if (!(rate >= 0 && rate < 1))
    fail<ValueError>("dropout: got a rate of {}, expected at least 0 and below 1", rate);
  require_floating("dropout", x.dtype());
  if (rate == 0) return x;
  const RandomKey key = next_random_key();
  const AxisLabels own = samples_to_draw_for(x.shape(), x);
  const Tensor y = drawn_in_place(x, own, [&](const Tensor& values, std::int64_t first) {
    return dispatch(Dropout(key, first, rate), with_step({values}, key, x.device()))[0];
  });
  return with_samples(map_axes("dropout", x, y, AxisMap::kept(x.rank())), own.samples, own.shard);
}

}  // namespace tare
