// Recurrent layers through cuDNN. This adapts Tare's conventions to cuDNN's: in Tare, states have the batch
// first and a sequence may be empty.
#include <tare/ops/assemble.h>
#include <tare/ops/math.h>
#include <tare/ops/matmul.h>
#include <tare/ops/view.h>

#include "autograd/node.h"
#include "base/environment.h"
#include "common/aligned.h"
#include "dispatch/registry.h"
#include "recurrent/op.h"
#include "sequence/padding.h"
#include "tensor/tracer.h"

namespace tare {
namespace {

constexpr std::int64_t most_steps = 65535;  // cuDNN refuses more.

TensorSpec dense_like(const TensorSpec& spec) { return TensorSpec::dense(spec.shape, spec.dtype); }

/// Returns whether cuDNN is worth trying. A single time step is excluded, because Tare runs it as one matmul
/// and one kernel, without rearranging the weights.
bool suits_library(const Tensor& x) {
  return !x.device().is_cpu() && x.elements() > 0 && x.elements() <= INT32_MAX && x.shape()[1] > 1 &&
         x.shape()[1] <= most_steps && has_kernels() && environment_switch("TARE_CUDNN_RNN", true);
}

/// Runs the layer on cuDNN. Returns no tensors if this version of cuDNN or this GPU does not support the
/// type.
Tensors run(RnnCell cell, Tensors inputs) {
  LibraryRecurrence op(std::ranges::any_of(inputs, needs_grad) ? LibraryRecurrence::Pass::training
                                                               : LibraryRecurrence::Pass::inference,
                       cell);
  Signature signature{inputs[0].device()};
  for (Tensor& x : inputs) {
    x = aligned(lowered(x));
    signature.inputs.push_back(spec_of(x));
  }
  signature.outputs = op.infer(signature.inputs);
  const std::shared_ptr<const Kernel> kernel = try_prepare(op, signature);
  if (kernel == nullptr) return {};
  op.reserve_bytes = static_cast<std::int64_t>(kernel->saved_bytes);
  return dispatch(op, inputs);
}

}  // namespace

Specs LibraryRecurrence::infer(const Specs& inputs) const {
  const TensorSpec& x = inputs[0];
  const Shape& h = inputs[1].shape;
  Specs outputs{TensorSpec::dense({x.shape[0], x.shape[1], h[0] * h[2]}, x.dtype), dense_like(inputs[1]),
                dense_like(inputs[2]), TensorSpec::dense({reserve_bytes}, uint8)};
  if (pass != LibraryRecurrence::Pass::backward) return outputs;
  outputs[0] = dense_like(x);
  for (std::int64_t i = 0; i < 4 * h[0]; ++i) outputs.push_back(dense_like(inputs[first_weight + i]));
  return outputs;
}

double LibraryRecurrence::flops(const Signature& signature) const {
  const Specs& inputs = signature.inputs;
  const std::int64_t weights = inputs[1].shape[0] * (inputs[first_weight].shape.elements() +
                                                     inputs[first_weight + 1].shape.elements());
  return (pass == LibraryRecurrence::Pass::backward ? 4 : 2) *
         static_cast<double>(inputs[0].shape[0] * inputs[0].shape[1] * weights);
}

Backward LibraryRecurrence::gradient(const Tensors& inputs, const Tensors& outputs) const {
  LibraryRecurrence op = *this;
  op.pass = LibraryRecurrence::Pass::backward;
  return [op, kept = std::vector<Saved>(inputs.begin(), inputs.end()), y = Saved(outputs[0]),
          reserve = Saved(outputs[3])](const Tensors& g) {
    Tensors operands, gradients;
    for (const Saved& x : kept) operands.push_back(x.get());
    // cuDNN's backward pass overwrites the reserve space, so a retained graph needs a copy.
    const Tensor overwritten = this_thread.retains_graph ? reserve.get().clone() : reserve.get();
    for (const Tensor& x : operands)
      gradients.push_back(gradients.size() == 3 ? overwritten : empty(x.shape(), like(x)));
    operands.push_back(y.get());
    for (const Tensor& like_it : {y.get(), operands[1], operands[2]}) {
      const Tensor& given = g[operands.size() - kept.size() - 1];
      operands.push_back(given.defined() ? aligned(given) : zeros(like_it.shape(), like(like_it)));
    }
    operands.push_back(overwritten);
    dispatch(op, operands, gradients);
    gradients[3] = {};
    return gradients;
  };
}

Decomposition LibraryRecurrence::decomposition() const {
  return [cell = cell](const Tensors& in) {
    const std::int64_t units = in[1].shape()[2];
    Tensors sequences, states;
    for (std::int64_t direction = 0; direction < in[1].shape()[0]; ++direction) {
      const auto w = std::span(in).subspan(first_weight + 4 * direction);
      const auto [sequence, last] =
          unrolled(cell, direction == 1,
                   {matmul(in[0], transpose(w[0])), w[1], concat({in[1][direction], in[2][direction]}, 1),
                    in[3].to(in[0].device()), w[2], w[3]});
      sequences.push_back(sequence);
      states.push_back(last);
    }
    const Tensors h_and_c = split(stack(states), {units}, 2);
    return Tensors{concat(sequences, 2), h_and_c[0], h_and_c[1]};
  };
}

std::optional<RnnOutput> recurrent_layer_by_library(RnnCell cell, const Tensor& x,
                                                    const std::vector<RnnWeights>& directions,
                                                    const Tensor& state) {
  if (!suits_library(x)) return std::nullopt;
  const Tensor lengths = x.lengths();
  const std::int64_t units = directions[0].recurrent.shape()[1];
  const Tensor by_direction = swapaxes(state, 0, 1);
  // Filling the padding also zeroes its gradient, which cuDNN may leave unwritten.
  Tensors inputs{fill_padding(x), slice(by_direction, 2, {.stop = units}),
                 slice(by_direction, 2, {.start = units}),
                 lengths.defined() ? maximum(lengths.to(Device::cpu()), 1) : empty({0}, {int64, x.device()})};
  for (const RnnWeights& w : directions)
    inputs.insert(inputs.end(), {w.input, w.recurrent, w.input_bias, w.recurrent_bias});
  const Tensors out = run(cell, std::move(inputs));
  if (out.empty()) return std::nullopt;

  const Tensor last =
      swapaxes(cell == RnnCell::gru ? out[1] : concat({out[1], out[2]}, 2), 0, 1).to(state.dtype());
  if (!lengths.defined()) return RnnOutput{out[0], last};
  // An empty sequence was given one step, which is undone here.
  return RnnOutput{padded_to(out[0], lengths), where(leading(lengths.to(x.device()) > 0, 3), last, state)};
}

}  // namespace tare
