#include <tare/ops/math.h>
#include <tare/ops/random.h>
#include <tare/ops/reduce.h>

#include "elementwise/apply.h"
#include "sampling/op.h"
#include "tensor/elementwise.h"
#include "tensor/lengths.h"

namespace tare {
namespace {

Tensors with_step(Tensors inputs, const RandomKey& key, Device device) {
  if (key.step.defined()) inputs.push_back(key.step.to(device));
  return inputs;
}

Tensor uniform_in_compute_type(std::string_view op, const Shape& shape, const TensorOptions& options) {
  require_floating(op, options.dtype);
  const Tensor y = empty(shape, {compute_type(options.dtype), options.device});
  const RandomKey key = next_random_key();
  return dispatch(Uniform(key, shape, y.dtype()), with_step({}, key, y.device()), {y})[0];
}

}  // namespace

Tensor random_uniform(const Shape& shape, const TensorOptions& options) {
  Tensor y = uniform_in_compute_type("random_uniform", shape, options);
  if (y.dtype() !=
      options.dtype) {  // Rounding to a 16-bit type could give 1, so round down to its precision.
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

Tensor random_categorical(const Tensor& logits) {
  require_floating("random_categorical", logits.dtype());
  if (logits.rank() == 0 || logits.shape()[-1] == 0) {
    fail<ShapeError>("random_categorical: got logits of {}, expected [..., classes] with at least one class",
                     logits.shape());
  }
  // The largest logit after adding Gumbel noise. In float64, the devices' roundings do not change the winner.
  const Tensor wide = logits.detach().to(float64);
  const Tensor share = maximum(random_uniform(wide.shape(), like(wide)), 0x1p-54);  // Keeps the noise finite.
  return argmax(wide - max(wide, -1, {.keepdims = true}) - log(-log(share)), -1);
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
  return inherit_lengths(dispatch(Dropout(key, rate), with_step({x}, key, x.device()))[0], x);
}

}  // namespace tare
