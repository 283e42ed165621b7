#include "device/gpu.h"
#include "dispatch/registry.h"
#include "libraries/cudnn_plan.h"
#include "tensor/elementwise.h"

namespace tare::cuda {
namespace {

/// A handle serves one thread at a time.
class Cudnn {
 public:
  explicit Cudnn(Gpu& gpu) : device_(gpu.index()) {
    cudnnHandle_t handle = nullptr;
    check(cudnnCreate(&handle), "cudnnCreate");
    handle_.reset(handle);
    check(cudnnSetStream(handle, gpu.stream().get()), "cudnnSetStream");
  }

  ConvolutionPlan plan(const Convolution& op, const Signature& signature) {
    const OnDevice current(device_);
    const std::lock_guard lock(mutex_);
    return plan_convolution(op, signature, handle_.get());
  }

  void execute(const Descriptor& plan, const Descriptor& pointers) {
    const std::lock_guard lock(mutex_);
    check(cudnnBackendExecute(handle_.get(), plan.get(), pointers.get()), "cudnnBackendExecute");
  }

 private:
  int device_;
  std::mutex mutex_;
  std::unique_ptr<cudnnContext, decltype(&cudnnDestroy)> handle_{nullptr, cudnnDestroy};
};

class ConvolutionOnGpu final : public Kernel {
 public:
  ConvolutionOnGpu(Convolution op, const Signature& signature)
      : op_(std::move(op)),
        cudnn_(Gpu::of(signature.device).library<Cudnn>()),
        plan_(cudnn_.plan(op_, signature)) {
    workspace_bytes = plan_.workspace_bytes;
    if (signature.inputs.size() > 2) {
      const TensorSpec& y = signature.outputs[0];
      add_bias_ = prepare(Elementwise("conv2d", "Add", y.dtype, y.shape, y.dtype),
                          {signature.device, {y, signature.inputs[2]}, {y}});
    }
  }

  void run(const Launch& launch) const override {
    const auto [x, w, y] = op_.roles(launch);
    void* const tensors[] = {x, w, y};
    cudnn_.execute(plan_.plan,
                   Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
                       .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, 3, tensor_ids)
                       .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, 3,
                            static_cast<const void*>(tensors))
                       .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, launch.workspace)
                       .finalize());
    if (add_bias_ != nullptr) {
      void* const terms[] = {y, launch.inputs[2]};
      add_bias_->run({.inputs = terms, .outputs = launch.outputs, .stream = launch.stream});
    }
  }

 private:
  Convolution op_;
  Cudnn& cudnn_;
  ConvolutionPlan plan_;
  std::shared_ptr<const Kernel> add_bias_;
};

std::unique_ptr<Kernel> prepare_convolution(const Op& op, const Signature& signature) {
  const Prepare native = [](const Op& convolution, const Signature& operands) -> std::unique_ptr<Kernel> {
    return std::make_unique<ConvolutionOnGpu>(static_cast<const Convolution&>(convolution), operands);
  };
  // cuDNN has no bfloat16 engine before Ampere.
  const bool lacks_type =
      signature.inputs[0].dtype == bfloat16 && Gpu::of(signature.device).properties().major < 8;
  return prepare_widened(native, lacks_type ? Widen::halves : Widen::none, op, signature);
}

const KernelRegistration registration(typeid(Convolution), DeviceType::cuda, prepare_convolution,
                                      {.cached = true});

}  // namespace
}  // namespace tare::cuda
