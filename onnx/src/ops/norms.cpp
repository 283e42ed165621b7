// The normalisation ops.
#include <tare/ops/assemble.h>
#include <tare/ops/view.h>

#include "base/fail.h"
#include "dispatch/elementwise.h"
#include "normalize/normalize.h"
#include "ops/functions.h"

namespace tare::onnx {
namespace {

Tensor with_channels_last(const Call& call) {
  if (call.inputs[0].rank() < 2 || !is_floating(call.inputs[0].dtype())) {
    fail<ShapeError>("{}: got {} {}, expected floating-point [batch, channels, ...]", call.node.type,
                     call.inputs[0].dtype(), call.inputs[0].shape());
  }
  return call[0].in_order(channels_last_order(call.inputs[0].rank()));
}

/// Checks a per-channel weight, bias or statistic, and converts it to the compute type of `x`.
Tensor for_channels(const Call& call, const Tensor& given, const Tensor& x) {
  if (given.shape() != Shape{x.shape()[-1]})
    fail<ShapeError>("{}: got a tensor of {} for {} channels", call.node.type, given.shape(), x.shape()[-1]);
  return given.to(compute_type(x.dtype()));
}

}  // namespace

// Runs only if the node did not become an nn::BatchNorm, as when its statistics are not initializers.
Values run_batch_norm(const Call& call) {
  const Tensor x = with_channels_last(call);
  const auto input = [&](std::size_t i) { return for_channels(call, call.plain(i), x); };
  const Order order = channels_last_order(x.rank());
  const double epsilon = call.real("epsilon", 1e-5), momentum = call.real("momentum", 0.9);
  if (!call.flag("training_mode") && call.node.outputs.size() == 1)
    return {{((x.to(input(1).dtype()) - input(3)) * (input(1) * rsqrt(input(4) + epsilon)) + input(2))
                 .to(x.dtype()),
             order}};
  const BatchNormalized batch = batch_norm(x, input(1), input(2), epsilon);
  const auto moved = [&](std::size_t i, const Tensor& now) {
    return (momentum * input(i) + (1 - momentum) * now).to(call.inputs[i].dtype());
  };
  return {{batch.y, order}, moved(3, batch.mean), moved(4, batch.variance), batch.mean, batch.variance};
}

Values run_layer_norm(const Call& call) {
  const Value x = call[0];
  if (!is_floating(x.dtype()))
    fail<TypeError>("{}: got {}, expected a floating-point type", call.node.type, x.dtype());
  const int axis = x.axis(call.integer("axis", -1));
  const Shape shape = x.shape(), features = shape.slice(axis, shape.rank());
  const Order order = features.rank() == 1 ? x.order_ending_in(axis) : plain_order(axis + 1);
  const Tensor rows = features.rank() == 1 ? x.in_order(order) : flatten(x.plain(), axis);
  const TensorOptions wide{compute_type(x.dtype()), rows.device()};
  const auto of_features = [&](std::size_t input) {
    if (!call.has(input)) return zeros({features.elements()}, wide);
    Tensor given = call.plain(input).to(wide.dtype);
    if (given.shape() == Shape{features.elements()}) return given;
    return flatten(broadcast_to(given, join(Integers(axis, 1), features)));
  };
  const double epsilon = call.real("epsilon", 1e-5);
  const bool centres = call.node.type == "LayerNormalization";
  Values outputs{Value(layer_norm(rows, of_features(1), centres ? of_features(2) : Tensor(), epsilon), order)
                     .reshaped(shape)};
  if (call.node.outputs.size() == 1) return outputs;
  const Shape kept = join(shape.slice(0, axis), Integers(features.rank(), 1));
  for (const Tensor& statistic : {mean(rows, -1, {true}), rsqrt(var(rows, -1, {true}) + epsilon)})
    outputs.push_back(Value(statistic.to(float32), order).reshaped(kept));
  return outputs;
}

Values run_group_norm(const Call& call) {
  const Tensor x = with_channels_last(call);
  const std::int64_t channels = x.shape()[-1];
  const std::int64_t groups =
      call.node.type == "InstanceNormalization" ? channels : call.integer("num_groups");
  if (groups < 1 || channels % groups != 0)
    fail<ShapeError>("{}: got {} groups of {} channels", call.node.type, groups, channels);
  const auto input = [&](std::size_t i) {  // Opsets 18 to 20 had a weight for each group.
    const bool is_for_groups =
        call.opset < 21 && groups < channels && call.inputs[i].shape() == Shape{groups};
    return for_channels(call, is_for_groups ? repeat(call.plain(i), channels / groups, 0) : call.plain(i), x);
  };
  return {
      {group_norm(x, groups, input(1), input(2), call.real("epsilon", 1e-5)), channels_last_order(x.rank())}};
}

Values run_lrn(const Call& call) {
  const Tensor x = with_channels_last(call).to(compute_type(call.inputs[0].dtype()));
  const std::int64_t size = call.integer("size"), channels = x.shape()[-1];
  if (size < 1 || size > 1 << 10) fail<ValueError>("LRN: got a size of {}, expected 1 to 1024", size);
  std::vector<Margin> margins(x.rank());
  margins.back() = {(size - 1) / 2, size / 2};
  const Tensor squares = pad(square(x), margins);
  Tensor total = slice(squares, -1, {0, channels});
  for (std::int64_t i = 1; i < size; ++i) total = total + slice(squares, -1, {i, i + channels});
  const Tensor energy = call.real("bias", 1) + call.real("alpha", 1e-4) / static_cast<double>(size) * total;
  return {{(x * pow(energy, -call.real("beta", 0.75))).to(call.inputs[0].dtype()),
           channels_last_order(x.rank())}};
}

Values run_mean_variance_norm(const Call& call) {
  const Value x = call[0];
  std::vector<int> axes;
  for (const std::int64_t axis : call.integers("axes", {0, 2, 3})) axes.push_back(x.stored_axis(axis));
  return {x.with((x.stored() - mean(x.stored(), axes, {true})) / (stddev(x.stored(), axes, {true}) + 1e-9))};
}

Values run_lp_norm(const Call& call) {
  const Value x = call[0];
  const Tensor size = norm(x.stored(), x.stored_axis(call.integer("axis", -1)),
                           {true, static_cast<double>(call.integer("p", 2))});
  return {x.with(x.stored() / where(size == 0, 1, size))};
}

}  // namespace tare::onnx
