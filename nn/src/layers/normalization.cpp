// The normalisation layers.
#include <tare/nn/normalization.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include <cmath>

#include "dispatch/elementwise.h"
#include "layers/checks.h"
#include "model/omissions.h"
#include "model/state.h"
#include "normalize/normalize.h"
#include "sequence/padding.h"
#include "tensor/tracer.h"

namespace tare::nn {
namespace {

ParameterOptions per_channel(DType dtype) { return {.dtype = dtype, .shape = Shape{-1}}; }

/// Returns the epsilon, and marks `parameters` if it is the default. A PyTorch file does not store its
/// epsilon, so loading one into marked parameters is an error.
double epsilon_for(std::string_view layer, std::optional<double> given,
                   std::initializer_list<std::optional<Parameter>> parameters) {
  if (given && !(*given > 0))
    fail<ValueError>("{}: got an epsilon of {}, expected one above 0", layer, *given);
  for (const std::optional<Parameter>& parameter : parameters) {
    if (parameter) ParameterState::of(*parameter).has_default_epsilon = !given;
  }
  return given.value_or(1e-3);
}

/// Checks the input's shape and type. A 16-bit input is allowed with float32 weights.
void check_input(std::string_view layer, const Tensor& x, DType weights) {
  require_shape(x.rank() >= (x.lengths().defined() ? 3 : 2), layer, x,
                x.lengths().defined() ? "[batch, time, ..., channels]" : "[batch, ..., channels]");
  if (compute_type(x.dtype()) != weights) require_type(layer, x, weights);
}

Tensor value_or(const std::optional<Parameter>& parameter, double otherwise, const Tensor& x) {
  const DType dtype = compute_type(x.dtype());
  return parameter ? (*parameter)({x.shape()[-1]}).to(dtype)
                   : full({x.shape()[-1]}, otherwise, {dtype, x.device()});
}

Initializer not_adapted() {
  return [](const Shape& /*shape*/, const TensorOptions& /*options*/) -> Tensor {
    fail<ValueError>("Normalization: there are no statistics yet; call adapt(), or load the model");
  };
}

}  // namespace

BatchNorm::BatchNorm(const BatchNormOptions& options)
    : options_(options),
      mean_(add_buffer("running_mean", constant(0), per_channel(compute_type(options.dtype)))),
      variance_(add_buffer("running_var", constant(1), per_channel(compute_type(options.dtype)))) {
  options_.epsilon = epsilon_for("BatchNorm", options.epsilon, {variance_});
  for (const Parameter& statistic : {mean_, variance_}) ParameterState::of(statistic).must_be_finite = true;
  if (!(options.momentum >= 0 && options.momentum <= 1))
    fail<ValueError>("BatchNorm: got a momentum of {}, expected 0 to 1", options.momentum);
  if (options.scale) weight_ = add_parameter("weight", constant(1), per_channel(options.dtype));
  if (options.center) bias_ = add_parameter("bias", constant(0), per_channel(options.dtype));
}

Tensor BatchNorm::forward(const Tensor& x) const {
  check_input("BatchNorm", x, options_.dtype);
  const Tensor moving_mean = mean_({x.shape()[-1]});
  const Tensor moving_variance = variance_({x.shape()[-1]});
  const Tensor weight = value_or(weight_, 1, x);
  const Tensor bias = value_or(bias_, 0, x);
  if (is_frozen() || !acts_as_in_training()) {
    const Tensor gain = weight * rsqrt(moving_variance + *options_.epsilon);
    Tensor y = ((x.to(gain.dtype()) - moving_mean) * gain + bias).to(x.dtype());
    if (Tracer* tracer = exporting_tracer()) {
      tracer->add_call("batch_norm", {x, weight, bias, moving_mean, moving_variance}, {y},
                       {*options_.epsilon, options_.momentum});
    }
    return y;
  }
  const BatchNormalized batch = batch_norm(x, weight, bias, *options_.epsilon, options_.synchronized);
  // Broadcasting the count to the channels lets its arithmetic fuse into the two updates.
  const Tensor count = broadcast_to(batch.count, batch.mean.shape());
  const auto follow = [&](const Parameter& moving, const Tensor& value, int least_count) {
    moving.update([&](const Tensor& old) {
      return where(count >= least_count, options_.momentum * old + (1 - options_.momentum) * value, old);
    });
  };
  // Update the variance first. It is non-finite whenever the mean is, and then neither statistic may change.
  follow(variance_, batch.variance * (count / (count - 1)), 2);
  follow(mean_, batch.mean, 1);
  return batch.y;
}

LayerNorm::LayerNorm(const LayerNormOptions& options) : options_(options) {
  if (options.scale) weight_ = add_parameter("weight", constant(1), per_channel(options.dtype));
  if (options.center) bias_ = add_parameter("bias", constant(0), per_channel(options.dtype));
  options_.epsilon = epsilon_for("LayerNorm", options.epsilon, {weight_, bias_});
}

Tensor LayerNorm::forward(const Tensor& x) const {
  check_input("LayerNorm", x, options_.dtype);
  return layer_norm(x, value_or(weight_, 1, x), value_or(bias_, 0, x), *options_.epsilon);
}

GroupNorm::GroupNorm(const LayerNormOptions& options) : options_(options) {
  if (options.scale) weight_ = add_parameter("weight", constant(1), per_channel(options.dtype));
  if (options.center) bias_ = add_parameter("bias", constant(0), per_channel(options.dtype));
  options_.epsilon = epsilon_for("GroupNorm", options.epsilon, {weight_, bias_});
}

GroupNorm::GroupNorm(std::int64_t groups, const LayerNormOptions& options) : GroupNorm(options) {
  groups_ = at_least_one("GroupNorm", "groups", groups);
  describe(text("{}", groups));
}

Tensor GroupNorm::forward(const Tensor& x) const {
  const std::string_view name = groups_ ? "GroupNorm" : "InstanceNorm";
  check_input(name, x, options_.dtype);
  const std::int64_t channels = x.shape()[-1], groups = groups_.value_or(channels);
  require_shape(channels > 0 && channels % groups == 0, name, x,
                text("the channels last, and a multiple of the {} groups", groups));
  require_shape(x.rank() > 2 || groups < channels, name, x,
                "[batch, positions..., channels], or more than one channel in a group");
  return group_norm(x, groups, value_or(weight_, 1, x), value_or(bias_, 0, x), *options_.epsilon);
}

RMSNorm::RMSNorm(const RMSNormOptions& options)
    : epsilon_(epsilon_for("RMSNorm", options.epsilon, {})),
      weight_(add_parameter("weight", constant(1), per_channel(options.dtype))) {}

Tensor RMSNorm::forward(const Tensor& x) const {
  check_input("RMSNorm", x, weight_.dtype());
  return layer_norm(x, value_or(weight_, 1, x), {}, epsilon_);
}

Normalization::Normalization(const NormalizationOptions& options)
    : dtype_(options.dtype),
      mean_(add_buffer("mean", not_adapted(), per_channel(float64))),
      variance_(add_buffer("variance", not_adapted(), per_channel(float64))) {
  if (!is_floating(dtype_)) fail<TypeError>("Normalization: got {}, expected a floating-point type", dtype_);
}

Normalization Normalization::adapt(const Tensor& samples) const {
  require_shape(samples.rank() >= 2 && samples.elements() > 0, "adapt", samples,
                "[samples, ..., channels], none of them 0");
  const NoGrad no_grad;
  const OwnerScope owner(memory::Kind::data);
  const std::int64_t channels = samples.shape()[-1];
  const auto total_of = [&](const auto& term) {
    const std::int64_t at_once =
        std::max<std::int64_t>((1 << 20) * samples.shape()[0] / samples.elements(), 1);
    Tensor total = zeros({channels}, {float64, samples.device()});
    for (std::int64_t first = 0; first < samples.shape()[0]; first += at_once) {
      total += sum(reshape(term(slice(samples, 0, {first, first + at_once}).to(float64)), {-1, channels}), 0);
    }
    return total;
  };
  const Tensor count = maximum(total_of([](const Tensor& x) { return 0 * x + 1; }), 1);
  const Tensor mean = total_of([](const Tensor& x) { return x; }) / count;
  const Tensor variance = total_of([&](const Tensor& x) { return square(x - mean); }) / count;
  if (const Tensor bad = logical_not(isfinite(variance)); any(bad).item<bool>()) {
    fail<ValueError>(
        "adapt: channel {} of the samples holds NaN or infinity; fill in or drop the missing values",
        argmax(bad).item<std::int64_t>());
  }
  // A constant channel can have a tiny variance from rounding alone. Treat that as zero.
  assign(variance_, where(variance > square(1e-14 * mean), variance, 0));
  assign(mean_, mean);
  return *this;
}

Tensor Normalization::forward(const Tensor& x) const {
  require_shape(x.rank() >= 2, "Normalization", x, "[batch, ..., channels]");
  const Tensor variance = variance_({x.shape()[-1]});
  return ((x.to(float64) - mean_({x.shape()[-1]})) * where(variance > 0, rsqrt(variance), 1)).to(dtype_);
}

}  // namespace tare::nn
