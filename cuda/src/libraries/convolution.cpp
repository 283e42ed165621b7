// Convolutions and their gradients through cuDNN.
#include "base/fail.h"
#include "dispatch/elementwise.h"
#include "dispatch/registry.h"
#include "libraries/convolution_plan.h"
#include "libraries/cudnn_handle.h"

namespace tare::cuda {
namespace {

Plan plan_convolution(const Convolution& op, const Signature& signature) {
  const PlanRequest request = convolution_request(op, signature);
  if (const auto plan = Cudnn::of(signature.device).plan(request)) return *plan;
  fail<DeviceError>("cuDNN has no deterministic engine for {}", request.description);
}

class ConvolutionOnGpu final : public Kernel {
 public:
  ConvolutionOnGpu(Convolution op, const Signature& signature)
      : op_(std::move(op)), cudnn_(Cudnn::of(signature.device)), plan_(plan_convolution(op_, signature)) {
    workspace_bytes = plan_.workspace_bytes;
  }

  void run(const Launch& launch) const override {
    const auto [x, w, y] = op_.roles(launch);
    void* const tensors[] = {x, w, y};
    cudnn_.execute(plan_, tensors, launch);
  }

 private:
  Convolution op_;
  Cudnn& cudnn_;
  Plan plan_;
};

/// Computes the input gradient for evenly padded, larger images, then crops it (see evenly_padded()). The
/// uncropped gradient is at the start of the workspace.
class CroppedGradient final : public Kernel {
 public:
  CroppedGradient(const Convolution& op, const Convolution& even, const Signature& signature)
      : whole_(even.infer(signature.inputs)[0]),
        gradient_(even, {signature.device, signature.inputs, {whole_}, signature.saves_workspace}) {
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
  const bool lacks_type = signature.inputs[0].dtype == bfloat16 && !Gpu::of(signature.device).has_bfloat16();
  return prepare_widened(prepare_native, lacks_type ? Widen::halves : Widen::none, op, signature);
}

const KernelRegistration registration(typeid(Convolution), DeviceType::cuda, prepare_convolution,
                                      {.cached = true});

}  // namespace
}  // namespace tare::cuda
