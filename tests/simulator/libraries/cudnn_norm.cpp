// What the descriptors of normalisations mean. cuDNN lets much through here that its kernels may not honour,
// such as a scale of the wrong size, so all but the documented form is refused as not simulated.
#include <algorithm>

#include "simulator/libraries/cudnn_descriptor.h"

namespace tare::simulator {
namespace {

using enum BatchNorm::Role;

struct Slot {
  BatchNorm::Role role;
  const char* name;
  cudnnBackendAttributeName_t attribute;
};

constexpr Slot forward_slots[] = {
    {x, "x", CUDNN_ATTR_OPERATION_NORM_FWD_XDESC},
    {y, "y", CUDNN_ATTR_OPERATION_NORM_FWD_YDESC},
    {scale, "the scale", CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC},
    {bias, "the bias", CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC},
    {mean, "the mean", CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC},
    {inverse_deviation, "the inverse variance", CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC},
    {old_mean, "the old running mean", CUDNN_ATTR_OPERATION_NORM_FWD_INPUT_RUNNING_MEAN_DESC},
    {old_variance, "the old running variance", CUDNN_ATTR_OPERATION_NORM_FWD_INPUT_RUNNING_VAR_DESC},
    {new_mean, "the new running mean", CUDNN_ATTR_OPERATION_NORM_FWD_OUTPUT_RUNNING_MEAN_DESC},
    {new_variance, "the new running variance", CUDNN_ATTR_OPERATION_NORM_FWD_OUTPUT_RUNNING_VAR_DESC},
    {epsilon, "epsilon", CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC},
    {average_factor, "the average factor", CUDNN_ATTR_OPERATION_NORM_FWD_EXP_AVG_FACTOR_DESC},
};
constexpr Slot backward_slots[] = {
    {x, "x", CUDNN_ATTR_OPERATION_NORM_BWD_XDESC},
    {y, "dy", CUDNN_ATTR_OPERATION_NORM_BWD_DYDESC},
    {dx, "dx", CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC},
    {scale, "the scale", CUDNN_ATTR_OPERATION_NORM_BWD_SCALE_DESC},
    {dscale, "dscale", CUDNN_ATTR_OPERATION_NORM_BWD_DSCALE_DESC},
    {bias, "dbias", CUDNN_ATTR_OPERATION_NORM_BWD_DBIAS_DESC},
    {mean, "the mean", CUDNN_ATTR_OPERATION_NORM_BWD_MEAN_DESC},
    {inverse_deviation, "the inverse variance", CUDNN_ATTR_OPERATION_NORM_BWD_INV_VARIANCE_DESC},
    {epsilon, "epsilon", CUDNN_ATTR_OPERATION_NORM_BWD_EPSILON_DESC},
};

bool is_scalar(BatchNorm::Role role) { return role == epsilon || role == average_factor; }

bool is_packed_nhwc(const Operand& operand) {
  std::int64_t stride = 1;
  for (const int axis : {1, 3, 2, 0}) {
    if (operand.sizes[axis] > 1 && operand.strides[axis] != stride) return false;
    stride *= operand.sizes[axis];
  }
  return true;
}

/// What cuDNN itself refuses.
void check_consistency(const BatchNorm& norm) {
  const auto& tensors = norm.tensors;
  require(norm.has(x) && tensors[y].sizes == tensors[x].sizes &&
              (!norm.backward || tensors[dx].sizes == tensors[x].sizes),
          "x, y and their gradients differ in shape", CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH);
  require(norm.has(norm.backward ? mean : epsilon), "forward needs epsilon, and backward the mean");
  require(!norm.backward || norm.has(scale) == norm.has(dscale), "the scale and its gradient go together");
  if (!norm.has(mean)) return;
  for (const auto role : {inverse_deviation, old_mean, old_variance, new_mean, new_variance}) {
    if (role != inverse_deviation && !norm.has(role)) continue;
    require(tensors[role].sizes == tensors[mean].sizes && tensors[role].type == tensors[mean].type &&
                tensors[role].alignment == tensors[mean].alignment,
            "the statistics differ in shape, type or alignment", CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH);
  }
}

void check_simulated(const BatchNorm& norm) {
  const auto& tensors = norm.tensors;
  require_simulated(norm.has(scale) && norm.has(bias), "only norms with a scale and a bias are simulated");
  require_simulated(std::ranges::all_of(tensors, is_packed_nhwc), "only packed NHWC is simulated");
  for (const auto role : {old_mean, old_variance, new_mean, new_variance}) {
    require_simulated(norm.has(role) == norm.has(average_factor), "running statistics need all five tensors");
  }
  const std::array<std::int64_t, 4> per_channel{1, tensors[x].sizes[1], 1, 1};
  const cudaDataType type = tensors[x].type == CUDA_R_64F ? CUDA_R_64F : CUDA_R_32F;
  for (const auto role : {scale, bias, dscale, mean}) {
    require_simulated(!norm.has(role) || (tensors[role].sizes == per_channel && tensors[role].type == type),
                      "parameters and statistics must be (1, C, 1, 1), and in at least float32");
  }
  for (const auto role : {epsilon, average_factor}) {
    require_simulated(element_size(tensors[role].type) >= 4, "scalars must be in at least float32");
  }
}

}  // namespace

Problem read_norm(const Descriptor& descriptor) {
  const bool backward = descriptor.type == CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR;
  const auto mode = backward ? CUDNN_ATTR_OPERATION_NORM_BWD_MODE : CUDNN_ATTR_OPERATION_NORM_FWD_MODE;
  require_simulated(descriptor.integer(mode) == CUDNN_BATCH_NORM, "only batch normalisation is simulated");
  require_simulated(
      backward || descriptor.integer(CUDNN_ATTR_OPERATION_NORM_FWD_PHASE) == CUDNN_NORM_FWD_TRAINING,
      "only the training phase is simulated");
  Problem problem;
  BatchNorm& norm = problem.norm.emplace(BatchNorm{backward, {}});
  for (const Slot& slot : backward ? std::span<const Slot>(backward_slots) : forward_slots) {
    if (!descriptor.values.contains(slot.attribute)) continue;
    read_into(problem, slot.role, descriptor.part(slot.attribute), slot.name, is_scalar(slot.role));
  }
  check_consistency(norm);
  check_simulated(norm);
  // Any stated alignment gets an engine, but nothing says that its kernel then gives up its vectors.
  for (Operand& tensor : norm.tensors) tensor.alignment = std::max(tensor.alignment, norm_vector_bytes);
  return problem;
}

}  // namespace tare::simulator
