// The basic layers: Sequential, Dense, Flatten, Reshape, Dropout and PReLU.
#include <tare/nn/layers.h>
#include <tare/ops/math.h>
#include <tare/ops/matmul.h>
#include <tare/ops/random.h>
#include <tare/ops/view.h>

#include "layers/adapter.h"
#include "layers/checks.h"
#include "matmul/affine.h"
#include "model/omissions.h"
#include "model/quantized.h"
#include "sequence/padding.h"
#include "tensor/precision.h"
#include "tensor/tracer.h"

namespace tare::nn {

namespace {

Tensor without_padding(const Tensor& x) {
  return labels_of(x).padded.empty() ? x : attach_lengths(fill_padding(x), {});
}

/// See Note [Flattened features].
void check_feature_order(const Tensor& x, ParameterState& weight) {
  const AxisPlace& channels = labels_of(x).channels;
  if (channels.axis != x.rank() - 1 || x.shape()[-1] <= channels.extent * channels.inner) {
    if (weight.has_pytorch_order)
      weight.has_pytorch_order = false;  // Both orders are the same for this input.
    return;
  }
  weight.reads_flattened = true;
  if (!weight.has_pytorch_order) return;
  fail<ValueError>(
      "Dense: its weight comes from PyTorch, which flattens images channel by channel, but got {} features "
      "that were flattened position by position; flatten them as in flatten(transpose(x, {{0, 3, 1, 2}}), "
      "1), or put the convolution, a Flatten and the Dense in one Sequential",
      x.shape()[-1]);
}

Tensor change_by(const Adapter& adapter, const Tensor& x) {
  const double rate = adapter.options.dropout;
  return adapter.up(adapter.down(rate > 0 && acts_as_in_training() ? dropout(x, rate) : x) * adapter.scale());
}

}  // namespace

Sequential::Sequential(std::initializer_list<Layer> layers) {
  for (const Layer& layer : layers) add(layer);
}

Sequential& Sequential::add(const Layer& layer) {
  add_child(std::to_string(layers_->size()), *layer);
  layers_->push_back(layer);
  return *this;
}

Tensor Sequential::forward(const Tensor& x) const { return forward(Fields(x)); }

Fields Sequential::forward(const Fields& inputs) const {
  Fields y = inputs;
  for (const Layer& layer : *layers_) y = layer(y);
  return y;
}

Dense::Dense(std::int64_t units, const DenseOptions& options)
    : units_(at_least_one("Dense", "units", units)),
      activation_(options.activation),
      weight_(options.tied_weight
                  ? add("weight", *options.tied_weight)
                  : add_parameter("weight", options.kernel_initializer,
                                  {options.dtype, options.kernel_regularizer, Shape{units, -1}})) {
  describe(text("{}, {}", units, activation_.name()));
  if (!options.tied_weight) ParameterState::of(weight_).may_stay_narrow = true;
  ModuleState::of(*this).under_lora =
      options.under_lora.value_or(options.tied_weight ? UnderLora::frozen : UnderLora::adapted);
  if (options.use_bias)
    bias_ = add_parameter("bias", options.bias_initializer,
                          {weight_.dtype(), options.bias_regularizer, Shape{units}});
}

Tensor Dense::forward(const Tensor& x) const {
  require_shape(x.rank() > 0, "Dense", x, "[..., features]");
  require_type("Dense", x, weight_.dtype());
  if (x.rank() == 2 && x.lengths().defined()) {
    fail<ShapeError>(
        "Dense: got a padded batch of {}, and would treat its time steps as features; add a feature axis "
        "with expand_dims, or Flatten the batch",
        x.shape());
  }
  check_feature_order(x, ParameterState::of(weight_));
  const Tensor stored = stored_value(weight_, {units_, x.shape()[-1]});
  // Multiplying by the unscaled 8-bit numbers would overflow in float16, so mixed precision dequantizes
  // first.
  const bool takes_numbers =
      is_quantized(stored) && !is_mixed(current_precision()) && x.rank() >= 2 && x.elements() > 0;
  const Tensor weight = transpose(takes_numbers ? stored : lowered(dequantized(stored)));
  // An infinity in the padding, from a logarithm for example, would make the weight's gradient NaN.
  const Tensor filled = fill_padding(x);
  const Adapter* adapter = ModuleState::of(*this).adapter.get();
  // The adapter runs first, so that its addition directly follows the large matrix product.
  const Tensor change = adapter != nullptr ? change_by(*adapter, filled) : Tensor();
  const Tensor bias = bias_ ? bias_->value() : Tensor();
  Tensor y = takes_numbers ? affine(filled, weight, {}) * scales_of(stored) : affine(filled, weight, bias);
  if (takes_numbers && bias.defined()) y = y + bias;
  return activation_(change.defined() ? y + change : y);
}

Flatten::Flatten() : Lambda([](const Tensor& x) { return flatten(without_padding(x), 1); }) {}

Reshape::Reshape(const Shape& target_shape)
    : Lambda([target_shape](const Tensor& x) {
        require_shape(x.rank() > 0, "Reshape", x, "[batch, ...]");
        // The shape is computed for one sample, since a replica's shard may be empty.
        const Shape sample = [&] {
          const ShapesOnly shapes_only;
          return reshape(placeholder(x.shape().slice(1, x.rank())), target_shape).shape();
        }();
        return reshape(without_padding(x), join({x.shape()[0]}, sample));
      }) {
  describe(to_string(target_shape));
}

Dropout::Dropout(double rate)
    : Lambda([rate = checked_rate("Dropout", rate)](const Tensor& x) {
        if (Tracer* tracer = exporting_tracer()) {
          // Exported as a call, so that an imported model can be trained.
          Tensor y = x.clone();
          tracer->add_call("dropout", {x}, {y}, {rate});
          return y;
        }
        return rate > 0 && acts_as_in_training() ? dropout(x, rate) : x;
      }) {
  describe(text("{}", rate));
}

PReLU::PReLU(const PReLUOptions& options)
    : alpha_(
          add_parameter("weight", options.alpha_initializer, {.dtype = options.dtype, .shape = Shape{-1}})) {}

Tensor PReLU::forward(const Tensor& x) const {
  require_shape(x.rank() > 0, "PReLU", x, "[..., channels]");
  require_type("PReLU", x, alpha_.dtype());
  return prelu(x, alpha_({x.shape()[-1]}).to(x.dtype()));
}

}  // namespace tare::nn
