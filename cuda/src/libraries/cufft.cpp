// Fourier transforms through cuFFT.
#include <cufft.h>

#include <mutex>

#include "base/fail.h"
#include "device/check.h"
#include "device/gpu.h"
#include "signal/op.h"

namespace tare::cuda {

static void check(cufftResult result, std::string_view call) {
  if (result != CUFFT_SUCCESS)
    fail<DeviceError>("{} failed with the cufftResult {}", call, static_cast<int>(result));
}

namespace {

/// Owns a cuFFT plan. The destructor waits for the stream, because a plan must outlive its queued work.
class FftPlan {
 public:
  explicit FftPlan(Gpu& gpu) : gpu_(gpu) {
    const OnDevice current(gpu.index());
    check(cufftCreate(&handle_), "cufftCreate");
  }
  ~FftPlan() {
    gpu_.stream().destroy_when_idle([&] { check(cufftDestroy(handle_), "cufftDestroy"); });
  }
  FftPlan(const FftPlan&) = delete;
  FftPlan& operator=(const FftPlan&) = delete;

  cufftHandle get() const { return handle_; }

 private:
  Gpu& gpu_;
  cufftHandle handle_ = 0;
};

class FftOnGpu final : public Kernel {
 public:
  FftOnGpu(const Fft& op, const Signature& signature)
      : direction_(op.is_inverse ? CUFFT_INVERSE : CUFFT_FORWARD),
        is_double_(signature.inputs[0].dtype == float64),
        plan_(Gpu::of(signature.device)) {
    const OnDevice current(signature.device.index);
    long long length = signature.inputs[0].shape[-2];
    const long long rows = signature.inputs[0].shape.elements() / (2 * length);
    check(cufftSetAutoAllocation(plan_.get(), 0), "cufftSetAutoAllocation");
    check(cufftMakePlanMany64(plan_.get(), 1, &length, nullptr, 1, length, nullptr, 1, length,
                              is_double_ ? CUFFT_Z2Z : CUFFT_C2C, rows, &workspace_bytes),
          "cufftMakePlanMany64");
  }

  void run(const Launch& launch) const override {
    // The stream and the workspace are set on the plan, which threads share.
    const std::lock_guard lock(mutex_);
    check(cufftSetStream(plan_.get(), static_cast<cudaStream_t>(launch.stream)), "cufftSetStream");
    if (workspace_bytes > 0) check(cufftSetWorkArea(plan_.get(), launch.workspace), "cufftSetWorkArea");
    if (is_double_) {
      check(cufftExecZ2Z(plan_.get(), static_cast<cufftDoubleComplex*>(launch.inputs[0]),
                         launch.out<cufftDoubleComplex>(), direction_),
            "cufftExecZ2Z");
    } else {
      check(cufftExecC2C(plan_.get(), static_cast<cufftComplex*>(launch.inputs[0]),
                         launch.out<cufftComplex>(), direction_),
            "cufftExecC2C");
    }
  }

 private:
  int direction_;
  bool is_double_;
  FftPlan plan_;
  mutable std::mutex mutex_;
};

const KernelFor<Fft, FftOnGpu> registration(DeviceType::cuda, {.cached = true});

}  // namespace
}  // namespace tare::cuda
