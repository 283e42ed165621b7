#include "device/gpu.h"
#include "dispatch/registry.h"
#include "libraries/cudnn_plan.h"
#include "tensor/elementwise.h"

namespace tare::cuda {
namespace {

/// A handle serves one thread at a time.
class Cudnn {
 public:
  explicit Cudnn(Gpu& gpu) : device_(gpu.index()), main_(gpu.stream().get()) {
    cudnnHandle_t handle = nullptr;
    check(cudnnCreate(&handle), "cudnnCreate");
    handle_.reset(handle);
    check(cudnnSetStream(handle, main_), "cudnnSetStream");
  }

  ConvolutionPlan plan(const Convolution& op, const Signature& signature) {
    const OnDevice current(device_);
    const std::lock_guard lock(mutex_);
    return plan_convolution(op, signature, handle_.get());
  }

  void execute(const Descriptor& plan, const Descriptor& pointers, cudaStream_t stream) {
    const std::lock_guard lock(mutex_);
    // A stream that is being captured is soon gone, so the handle must not keep it.
    if (stream != main_) check(cudnnSetStream(handle_.get(), stream), "cudnnSetStream");
    const cudnnStatus_t result = cudnnBackendExecute(handle_.get(), plan.get(), pointers.get());
    if (stream != main_) check(cudnnSetStream(handle_.get(), main_), "cudnnSetStream");
    check(result, "cudnnBackendExecute");
  }

 private:
  int device_;
  cudaStream_t main_;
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
                       .finalize(),
                   static_cast<cudaStream_t>(launch.stream));
  }

 private:
  Convolution op_;
  Cudnn& cudnn_;
  ConvolutionPlan plan_;
};

/// See evenly_padded(). The larger gradient lies first in the workspace.
class CroppedGradient final : public Kernel {
 public:
  CroppedGradient(const Convolution& op, const Convolution& even, const Signature& signature)
      : whole_(even.infer(signature.inputs)[0]),
        gradient_(even, {signature.device, signature.inputs, {whole_}}) {
    const TensorSpec& dx = signature.outputs[0];
    TensorSpec wanted = whole_;
    wanted.shape = dx.shape;
    wanted.offset = (op.window.rows.before - even.window.rows.before) * whole_.strides[1] +
                    (op.window.columns.before - even.window.columns.before) * whole_.strides[2];
    wanted_at_ = wanted.offset * size_of(dx.dtype);
    crop_ = prepare(Elementwise("conv2d", "Identity", dx.dtype, dx.shape, dx.dtype),
                    {signature.device, {wanted}, {dx}});
    workspace_bytes = round_up(whole_.bytes()) + gradient_.workspace_bytes;
  }

  void run(const Launch& launch) const override {
    auto* workspace = static_cast<std::byte*>(launch.workspace);
    void* const whole[] = {workspace};
    void* const wanted[] = {workspace + wanted_at_};
    void* rest = gradient_.workspace_bytes > 0 ? workspace + round_up(whole_.bytes()) : nullptr;
    gradient_.run({.inputs = launch.inputs, .outputs = whole, .workspace = rest, .stream = launch.stream});
    crop_->run({.inputs = wanted, .outputs = launch.outputs, .stream = launch.stream});
  }

 private:
  TensorSpec whole_;
  ConvolutionOnGpu gradient_;
  std::size_t wanted_at_ = 0;
  std::shared_ptr<const Kernel> crop_;
};

std::unique_ptr<Kernel> prepare_native(const Op& op, const Signature& signature) {
  const auto& convolution = static_cast<const Convolution&>(op);
  if (const auto even = evenly_padded(convolution))
    return std::make_unique<CroppedGradient>(convolution, *even, signature);
  return std::make_unique<ConvolutionOnGpu>(convolution, signature);
}

std::unique_ptr<Kernel> prepare_convolution(const Op& op, const Signature& signature) {
  // cuDNN has no bfloat16 engine before Ampere.
  const bool lacks_type =
      signature.inputs[0].dtype == bfloat16 && Gpu::of(signature.device).properties().major < 8;
  return prepare_widened(prepare_native, lacks_type ? Widen::halves : Widen::none, op, signature);
}

const KernelRegistration registration(typeid(Convolution), DeviceType::cuda, prepare_convolution,
                                      {.cached = true});

}  // namespace
}  // namespace tare::cuda
