#include "attention/library.h"

#include <tare/core/bytes.h>

#include "base/environment.h"
#include "common/aligned.h"
#include "dispatch/registry.h"
#include "memory/heap.h"
#include "tensor/tracer.h"

namespace tare {
namespace {

/// Returns whether cuDNN is worth trying. A single query is excluded, because decoding would make cuDNN
/// compile a kernel for every length.
bool suits_library(const DotProductAttention& op, const Tensors& inputs) {
  using enum DotProductAttention::Input;
  const Tensor& q = inputs[query];
  const auto is_given = [&](int input) { return inputs[input].elements() > 0; };
  return !q.device().is_cpu() && (q.dtype() == bfloat16 || q.dtype() == float16) && q.shape()[1] > 1 &&
         is_given(key) && op.dropout.rate == 0 &&
         std::ranges::none_of(std::array{bias, mask, query_lengths, key_lengths}, is_given) &&
         has_kernels() && environment_switch("TARE_CUDNN_ATTENTION", true);
}

}  // namespace

Specs LibraryAttention::infer(const Specs& inputs) const {
  const Shape &q = inputs[0].shape, &k = inputs[1].shape, &v = inputs[2].shape;
  const auto dense = [&](const Shape& shape) { return TensorSpec::dense(shape, inputs[0].dtype); };
  if (pass == Pass::backward) return {dense(q), dense(k), dense(v)};
  return {dense({q[0], q[1], q[2], v[3]}), TensorSpec::dense({q[0], q[2], q[1], 1}, float32)};
}

Backward LibraryAttention::gradient(const Tensors& inputs, const Tensors& outputs) const {
  if (pass == Pass::backward) return Op::gradient(inputs, outputs);
  std::vector<Saved> kept(inputs.begin(), inputs.end());
  for (const Tensor& x : outputs) kept.emplace_back(x);
  return [op = LibraryAttention(Pass::backward, scale, is_causal), kept](const Tensors& g) {
    Tensors operands;
    for (const Saved& x : kept) operands.push_back(x.get());
    operands.push_back(aligned(g[0]));
    return dispatch(op, operands);
  };
}

Decomposition LibraryAttention::decomposition() const {
  return
      [general = DotProductAttention(scale, is_causal, {RandomKey(), 0, 0}).decomposition()](Tensors inputs) {
        inputs.resize(DotProductAttention::output, empty({0}, {int64, inputs[0].device()}));
        return general(inputs);
      };
}

double LibraryAttention::flops(const Signature& signature) const {
  return (pass == Pass::forward ? 1 : 2) *
         DotProductAttention(scale, is_causal, {RandomKey(), 0, 0}).flops(signature);
}

std::size_t LibraryAttention::room_for_scores(const Signature& signature) {
  return 32 * signature.inputs[0].bytes() + (16_MiB).count();
}

// The backward pass also needs room for dkey and dvalue of each query head, until it has summed them.
std::size_t LibraryAttention::engine_limit(const Signature& signature) const {
  const Specs& in = signature.inputs;
  const std::size_t each_head = (in[1].bytes() + in[2].bytes()) * (in[0].shape[2] / in[1].shape[2]);
  return (pass == Pass::forward ? 0 : room_for_scores(signature) + each_head) + (1_MiB).count();
}

std::size_t LibraryAttention::workspace_bound(const Signature& signature) const {
  return round_up(engine_limit(signature)) + (pass == Pass::forward ? 0 : signature.inputs[4].bytes());
}

std::optional<Tensor> attention_by_library(const DotProductAttention& op, const Tensors& inputs) {
  if (!suits_library(op, inputs)) return std::nullopt;
  const Tensors operands(inputs.begin(), inputs.begin() + DotProductAttention::bias);
  const LibraryAttention forward(LibraryAttention::Pass::forward, op.scale, op.is_causal),
      backward(LibraryAttention::Pass::backward, op.scale, op.is_causal);
  const auto offers = [&](const LibraryAttention& pass, const Specs& specs) {
    return try_prepare(pass, {operands[0].device(), specs, pass.infer(specs)}) != nullptr;
  };
  const Specs in{spec_of(operands[0]), spec_of(operands[1]), spec_of(operands[2])}, out = forward.infer(in);
  // Each check costs a compilation, so the backward pass, which cuDNN refuses more often, is checked first.
  if (!offers(backward, {in[0], in[1], in[2], out[0], out[1], out[0]}) || !offers(forward, in))
    return std::nullopt;
  return dispatch(forward, operands)[0];
}

}  // namespace tare
