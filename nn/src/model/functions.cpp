#include <tare/nn/functions.h>
#include <tare/ops/math.h>
#include <tare/ops/random.h>
#include <tare/ops/reduce.h>
#include <tare/ops/softmax.h>

#include <tare/ops/view.h>
#include <cmath>

#include "runtime/fail.h"

namespace tare::nn {
namespace {

struct Fans {
  double in, out;
};

Fans fans_of(const Shape& shape) {
  const auto elements = static_cast<double>(shape.elements());
  if (shape.rank() < 2 || elements == 0) return {elements, elements};
  return {elements / static_cast<double>(shape[0]), elements / static_cast<double>(shape[-1])};
}

Tensor over_last_axis(const Tensor& losses) {
  if (losses.rank() < 2) return losses;
  return losses.shape()[-1] == 1 ? squeeze(losses, -1) : mean(losses, -1);
}

/// Uniform around 0, with a variance of 2 / fan.
Tensor scaled_uniform(const Shape& shape, const TensorOptions& options, double fan) {
  const Tensor values = random_uniform(shape, options);
  return (values -= 0.5) *= 2 * std::sqrt(6 / std::max(fan, 1.0));
}

}  // namespace

const Activation linear("linear", [](const Tensor& x) { return x; });
const Activation relu("relu", tare::relu);
const Activation sigmoid("sigmoid", tare::sigmoid);
const Activation tanh("tanh", tare::tanh);
const Activation softmax("softmax", [](const Tensor& x) { return tare::softmax(x); });

const Loss cross_entropy("cross_entropy", tare::cross_entropy);

const Loss binary_cross_entropy("binary_cross_entropy", [](const Tensor& logits, const Tensor& target) {
  return over_last_axis(tare::binary_cross_entropy(logits, target));
});

const Loss mse("mse", [](const Tensor& prediction, const Tensor& target) {
  if (prediction.shape() != target.shape()) {
    fail<ShapeError>("mse: got predictions of {} and targets of {}, expected one shape; reshape the targets",
                     prediction.shape(), target.shape());
  }
  return over_last_axis(square(prediction - target));
});

const Metric accuracy("accuracy", [](const Tensor& prediction, const Tensor& target) {
  if (prediction.rank() == 0 || target.shape() != prediction.shape().slice(0, prediction.rank() - 1)) {
    fail<ShapeError>("accuracy: got predictions of {} and targets of {}, expected [..., classes] and [...]",
                     prediction.shape(), target.shape());
  }
  return argmax(prediction, -1) == target;
});

const Initializer glorot_uniform("glorot_uniform", [](const Shape& shape, const TensorOptions& options) {
  return scaled_uniform(shape, options, fans_of(shape).in + fans_of(shape).out);
});

const Initializer he_uniform("he_uniform", [](const Shape& shape, const TensorOptions& options) {
  return scaled_uniform(shape, options, fans_of(shape).in);
});

Initializer constant(double value) {
  return {"constant",
          [value](const Shape& shape, const TensorOptions& options) { return full(shape, value, options); }};
}

}  // namespace tare::nn
