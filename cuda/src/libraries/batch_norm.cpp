// cuDNN's one engine for this is compiled at run time, for sm_80 and later, and for channels that fill 16
// bytes.
#include "libraries/cudnn_handle.h"
#include "normalize/op.h"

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
        .set(CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC, describe_number(first_tensor_id + count));
  }
  return operation.finalize();
}

class BatchNormByCudnn final : public Kernel {
 public:
  BatchNormByCudnn(LibraryBatchNorm op, Cudnn& cudnn, Plan plan)
      : op_(std::move(op)), cudnn_(cudnn), plan_(std::move(plan)) {
    workspace_bytes = plan_.workspace_bytes;
  }

  void run(const Launch& launch) const override {
    alignas(16) auto epsilon = static_cast<float>(op_.epsilon);
    std::vector<void*> tensors(launch.inputs.begin(), launch.inputs.end());
    tensors.insert(tensors.end(), launch.outputs.begin(), launch.outputs.end());
    if (op_.pass == LibraryBatchNorm::Pass::forward) tensors.push_back(&epsilon);
    cudnn_.execute(plan_, tensors, launch);
  }

 private:
  LibraryBatchNorm op_;
  Cudnn& cudnn_;
  Plan plan_;
};

std::unique_ptr<Kernel> prepare_batch_norm(const Op& any, const Signature& signature) {
  const auto& op = static_cast<const LibraryBatchNorm&>(any);
  const TensorSpec& x = signature.inputs[0];
  if (x.dtype == float64 || x.shape.elements() > INT32_MAX) return nullptr;
  Cudnn& cudnn = Cudnn::of(signature.device);
  const auto plan = cudnn.query([&](cudnnHandle_t handle) {
    return first_plan(op.settings(), describe_operation(op, signature), x.dtype == float32,
                      x.bytes() + (16_MiB).count(), handle);
  });
  return plan ? std::make_unique<BatchNormByCudnn>(op, cudnn, *plan) : nullptr;
}

const KernelRegistration registration(typeid(LibraryBatchNorm), DeviceType::cuda, prepare_batch_norm,
                                      {.cached = true});

}  // namespace
}  // namespace tare::cuda
