#include "libraries/batch_norm_plan.h"

#include <tare/core/bytes.h>

#include <array>

namespace tare::cuda {
namespace {

// In the order of the op's inputs, then its outputs.
constexpr std::array forward_names = {
    CUDNN_ATTR_OPERATION_NORM_FWD_XDESC,     CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC,
    CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC, CUDNN_ATTR_OPERATION_NORM_FWD_YDESC,
    CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC, CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC};
constexpr std::array backward_names = {
    CUDNN_ATTR_OPERATION_NORM_BWD_XDESC,       CUDNN_ATTR_OPERATION_NORM_BWD_SCALE_DESC,
    CUDNN_ATTR_OPERATION_NORM_BWD_MEAN_DESC,   CUDNN_ATTR_OPERATION_NORM_BWD_INV_VARIANCE_DESC,
    CUDNN_ATTR_OPERATION_NORM_BWD_DYDESC,      CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC,
    CUDNN_ATTR_OPERATION_NORM_BWD_DSCALE_DESC, CUDNN_ATTR_OPERATION_NORM_BWD_DBIAS_DESC};
constexpr std::array running_names = {CUDNN_ATTR_OPERATION_NORM_FWD_INPUT_RUNNING_MEAN_DESC,
                                      CUDNN_ATTR_OPERATION_NORM_FWD_INPUT_RUNNING_VAR_DESC,
                                      CUDNN_ATTR_OPERATION_NORM_FWD_OUTPUT_RUNNING_MEAN_DESC,
                                      CUDNN_ATTR_OPERATION_NORM_FWD_OUTPUT_RUNNING_VAR_DESC};

Descriptor describe_number(std::int64_t id) {
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, {1, 1, 1, 1})
      .set(CUDNN_ATTR_TENSOR_STRIDES, {1, 1, 1, 1})
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16})
      .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, true)
      .finalize();
}

Descriptor describe_operation(const LibraryBatchNorm& op, const Signature& signature) {
  const bool forward = op.pass == LibraryBatchNorm::Pass::forward;
  Descriptor operation(forward ? CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR
                               : CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR);
  operation.set(forward ? CUDNN_ATTR_OPERATION_NORM_FWD_MODE : CUDNN_ATTR_OPERATION_NORM_BWD_MODE,
                CUDNN_TYPE_NORM_MODE, CUDNN_BATCH_NORM);
  std::int64_t count = 0;
  for (const Specs* specs : {&signature.inputs, &signature.outputs}) {
    for (TensorSpec spec : *specs) {
      if (spec.shape.rank() == 1) spec.shape = {1, 1, 1, spec.shape[0]};
      operation.set(forward ? forward_names.at(count) : backward_names.at(count),
                    describe_tensor(spec, first_tensor_id + count));
      ++count;
    }
  }
  if (forward) {
    operation.set(CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, CUDNN_TYPE_NORM_FWD_PHASE, CUDNN_NORM_FWD_TRAINING)
        .set(CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC, describe_number(first_tensor_id + count++));
    operation.set(CUDNN_ATTR_OPERATION_NORM_FWD_EXP_AVG_FACTOR_DESC,
                  describe_number(first_tensor_id + count++));
    const TensorSpec channels = TensorSpec::dense({1, 1, 1, signature.inputs[1].shape[0]}, float32);
    for (const auto name : running_names)
      operation.set(name, describe_tensor(channels, first_tensor_id + count++));
  }
  return operation.finalize();
}

}  // namespace

PlanRequest batch_norm_request(const LibraryBatchNorm& op, const Signature& signature) {
  return {op,
          signature,
          {describe_operation(op, signature)},
          false,
          signature.inputs[0].bytes() + (16_MiB).count()};
}

}  // namespace tare::cuda
