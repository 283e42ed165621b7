#include "simulator/libraries/fused_attention.h"

#include <algorithm>

namespace tare::simulator {
namespace {

using StepKind = Fusion::Kind;

bool is_step(const Fusion::Step* step, StepKind kind, int mode = 0) {
  return step != nullptr && step->kind == kind && step->mode == mode;
}

bool is_on_device(const Fusion& fusion, int tensor) { return fusion.places[tensor] == Fusion::Place::device; }

/// Q K' and dO V' are of this kind. In the other products the left operand is made from scores.
bool makes_scores(const Fusion& fusion, const Fusion::Step& step) {
  return step.kind == StepKind::matmul && is_on_device(fusion, step.inputs[0]);
}

/// Whether each position's features are a short run of whole, aligned 16-byte vectors.
bool has_feature_vectors(const Operand& tensor, int feature_axis) {
  for (int axis = 0; axis < 4; ++axis) {
    const bool is_unaligned = tensor.strides[axis] * element_size(tensor.type) % 16 != 0;
    if (axis != feature_axis && tensor.sizes[axis] > 1 && is_unaligned) return false;
  }
  const std::int64_t features = tensor.sizes[feature_axis];
  return features % 8 == 0 && features <= 128 && tensor.strides[feature_axis] == 1 &&
         tensor.alignment % 16 == 0;
}

bool has_fit_tensors(const Fusion& fusion, const Fusion::Step& step, const FusedAttention& attention) {
  const auto fits = [&](int tensor, int feature_axis = 3) {
    return is_on_device(fusion, tensor) && fusion.tensors[tensor].type == attention.type &&
           has_feature_vectors(fusion.tensors[tensor], feature_axis);
  };
  const int first = step.inputs[0], second = step.inputs[1];
  const Operand& output = fusion.tensors[step.output];
  const bool is_stored = is_on_device(fusion, step.output);
  if (makes_scores(fusion, step)) return fits(first) && fits(second, 2) && !is_stored;
  if (step.kind == StepKind::matmul) {
    const Fusion::Step* const view = fusion.maker_of(second);
    const bool sums_dq = attention.backward && output.type == CUDA_R_32F && has_feature_vectors(output, 3);
    return (is_step(view, StepKind::transpose) ? fits(view->inputs[0], 2) : fits(second)) &&
           (fits(step.output) || sums_dq || (attention.backward && !is_stored));
  }
  // A gradient that is converted from float32, or summed over a group of heads.
  const Fusion::Step* const source = fusion.maker_of(first);
  if (is_step(source, StepKind::matmul) && !makes_scores(fusion, *source)) return fits(step.output);
  // dO times O.
  if (is_step(&step, StepKind::pointwise, CUDNN_POINTWISE_MUL) && is_on_device(fusion, first))
    return fits(first) && fits(second);
  // The softmax's statistics, as they are read and written.
  if (is_step(&step, StepKind::pointwise, CUDNN_POINTWISE_SUB) && is_on_device(fusion, second) &&
      fusion.tensors[second].sizes[2] > 1)
    return fusion.tensors[second].type == CUDA_R_32F;
  return !is_stored || output.sizes[3] > 1 || output.type == CUDA_R_32F;
}

}  // namespace

std::optional<FusedAttention> as_attention(const Fusion& fusion) {
  const auto count = [&](StepKind kind, int mode = 0) {
    return std::ranges::count_if(fusion.steps,
                                 [&](const Fusion::Step& step) { return is_step(&step, kind, mode); });
  };
  const auto is_scores = [&](const Fusion::Step& step) { return makes_scores(fusion, step); };
  const auto scores = std::ranges::count_if(fusion.steps, is_scores);
  const bool is_forward =
      scores == 1 && count(StepKind::matmul) == 2 && count(StepKind::reduction, CUDNN_REDUCE_TENSOR_MAX) == 1;
  const bool is_backward = scores == 2 && count(StepKind::matmul) == 5 && count(StepKind::transpose) == 3;
  if ((!is_forward && !is_backward) || count(StepKind::pointwise, CUDNN_POINTWISE_EXP) == 0 ||
      count(StepKind::reduction, CUDNN_REDUCE_TENSOR_ADD) == 0)
    return std::nullopt;

  const Fusion::Step& product = *std::ranges::find_if(fusion.steps, is_scores);
  const Operand& left = fusion.tensors[product.inputs[0]];
  const auto& sizes = fusion.tensors[product.output].sizes;
  const FusedAttention attention{is_backward, left.type, sizes[0] * sizes[1],
                                 sizes[2],    sizes[3],  left.sizes[3]};
  const auto is_fit = [&](const Fusion::Step& step) { return has_fit_tensors(fusion, step, attention); };
  if (element_size(left.type) != 2 || !std::ranges::all_of(fusion.steps, is_fit)) return std::nullopt;
  return attention;
}

}  // namespace tare::simulator
