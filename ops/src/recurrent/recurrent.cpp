// recurrent_layer(), and the shapes and gradient of the Recurrence op.
#include <tare/core/bytes.h>
#include <tare/ops/assemble.h>
#include <tare/ops/matmul.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include "autograd/node.h"
#include "recurrent/op.h"
#include "replica/samples.h"
#include "sequence/padding.h"
#include "tensor/tracer.h"

namespace tare {

std::string_view Recurrence::name() const {
  if (pass == Pass::forward) return cell == RnnCell::gru ? "gru" : "lstm";
  return cell == RnnCell::gru ? "gru_gradient" : "lstm_gradient";
}

Specs Recurrence::infer(const Specs& inputs) const {
  const auto each_step = [&](std::int64_t width) {
    return TensorSpec::dense({inputs[0].shape[0], inputs[0].shape[1], width}, inputs[0].dtype);
  };
  const std::int64_t all_gates = inputs[1].shape[0];
  const std::int64_t units = inputs[1].shape[1];
  const std::int64_t third = pass == Pass::forward ? units : cell == RnnCell::gru ? all_gates : 0;
  return {each_step(all_gates), each_step(units), each_step(third),
          TensorSpec::dense(inputs[2].shape, inputs[0].dtype)};
}

double Recurrence::flops(const Signature& signature) const {
  return 2 * static_cast<double>(signature.outputs[0].shape.elements() * signature.inputs[1].shape[1]);
}

std::size_t Recurrence::workspace_bound(const Signature& signature) const {
  std::size_t bytes = signature.inputs[1].bytes();
  for (const TensorSpec& output : signature.outputs) bytes += output.bytes();
  return 2 * bytes + (16_MiB).count();
}

Backward Recurrence::gradient(const Tensors& inputs, const Tensors& outputs) const {
  if (pass == Pass::backward) return Op::gradient(inputs, outputs);
  std::vector<Saved> kept;
  for (const Tensor& x : {outputs[0], inputs[1], inputs[2], inputs[3], outputs[1], outputs[2]})
    kept.emplace_back(x);
  return [op = Recurrence(Pass::backward, cell, reversed), kept, weight_wanted = needs_grad(inputs[1]),
          biases_wanted = needs_grad(inputs[4]) || needs_grad(inputs[5])](const Tensors& g) {
    Tensors operands;
    for (const Saved& x : kept) operands.push_back(x.get());
    const auto or_zeros = [](const Tensor& gradient, const Tensor& of) {
      return gradient.defined() ? gradient : zeros(of.shape(), like(of));
    };
    operands.push_back(or_zeros(g[1], operands[4]));
    operands.push_back(or_zeros(g[3], operands[2]));
    const Tensors out = dispatch(op, operands);

    const auto rows = [](const Tensor& x) { return reshape(x, {x.shape()[0] * x.shape()[1], x.shape()[2]}); };
    const Tensor of_product = rows(out[op.cell == RnnCell::gru ? 2 : 0]);
    Tensors gradients{out[0], {}, out[3], {}, {}, {}};
    if (weight_wanted) gradients[1] = matmul(transpose(of_product), rows(out[1]));
    if (biases_wanted) {
      gradients[4] = sum(rows(out[0]), 0);
      gradients[5] = op.cell == RnnCell::gru ? sum(of_product, 0) : gradients[4].clone();
    }
    return gradients;
  };
}

namespace {

/// Replaces the first two of (x, input weight, recurrent weight, state, ...) by their product, which gives
/// the inputs of a Recurrence.
Tensors with_projection(Tensors operands) {
  operands[1] = matmul(operands[0], transpose(operands[1])).to(operands[3].dtype());
  operands.erase(operands.begin());
  return operands;
}

RnnOutput unlabelled_layer(RnnCell cell, const Tensor& x, const std::vector<RnnWeights>& directions,
                           const Tensor& state) {
  const AxesIgnored axes_ignored;
  if (auto output = recurrent_layer_by_library(cell, x, directions, state)) return *output;
  const Tensor lengths = x.lengths().defined() ? x.lengths().to(x.device()) : empty({0}, {int64, x.device()});
  const Tensor filled = fill_padding(x);
  Tensors sequences, states;
  for (const RnnWeights& w : directions) {
    const bool reversed = !states.empty();
    const Tensors operands{filled,  w.input,      w.recurrent,     select(state, 1, std::ssize(states)),
                           lengths, w.input_bias, w.recurrent_bias};
    const Tensors out =
        dispatch(Recurrence(Recurrence::Pass::forward, cell, reversed), with_projection(operands));
    const auto decomposition = [=](const Tensors& inputs) {
      const auto [sequence, last] = unrolled(cell, reversed, inputs);
      return Tensors{{}, sequence, {}, last};
    };
    // The projected inputs are the layer's largest tensor, so second derivatives recompute them instead of
    // saving them.
    attach_decomposition(out[1], operands, decomposition, with_projection);
    sequences.push_back(lowered(out[1]));
    states.push_back(expand_dims(out[3], 1));
  }
  if (directions.size() == 1) return {sequences[0], states[0]};
  return {concat(sequences, 2), concat(states, 1)};
}

}  // namespace

RnnOutput recurrent_layer(RnnCell cell, const Tensor& x, const std::vector<RnnWeights>& directions,
                          const Tensor& state) {
  const std::string_view op = cell == RnnCell::gru ? "GRU" : "LSTM";
  require_batch_first(op, x);
  require_unmixed(op, x, 1);
  RnnOutput output = unlabelled_layer(cell, x, directions, state);
  if (Tracer* tracer = exporting_tracer()) {
    Tensors inputs{x, x.lengths(), state};
    for (const RnnWeights& w : directions)
      inputs.insert(inputs.end(), {w.input, w.recurrent, w.input_bias, w.recurrent_bias});
    tracer->add_call(op, inputs, {output.sequence, output.state});
  }
  map_axes(op, x, output.sequence, AxisMap::kept(2));
  for (const Tensor& y : {output.sequence, output.state}) {
    for (const Tensor& input : {x, state}) map_samples(op, input, y);
  }
  return output;
}

}  // namespace tare
