#pragma once

#include <mutex>

#include "device/gpu.h"
#include "libraries/cudnn_plan.h"

namespace tare::cuda {

/// A GPU's cuDNN handle, used by one thread at a time.
class Cudnn {
 public:
  explicit Cudnn(Gpu& gpu);
  static Cudnn& of(Device device) { return Gpu::of(device).library<Cudnn>(); }

  /// Returns `ask(handle)`. Use it for cuDNN calls that queue no work.
  template <class Ask>
  auto query(Ask ask) {
    const OnDevice current(device_);
    const std::lock_guard lock(mutex_);
    return ask(handle_.get());
  }

  /// Runs choose_plan() for this GPU. A plan that had to be compiled is cached on disk.
  std::optional<Plan> plan(const PlanRequest& request);

  /// Runs `calls(handle)`, with the handle set to the stream of `launch`.
  void queue(const Launch& launch, const std::function<void(cudnnHandle_t)>& calls);

  /// Runs a plan on tensors that are numbered from `first_tensor_id`.
  void execute(const Plan& plan, std::span<void* const> tensors, const Launch& launch);

 private:
  int device_;
  std::string platform_;
  cudaStream_t main_;
  std::mutex mutex_;
  std::unique_ptr<cudnnContext, decltype(&cudnnDestroy)> handle_{nullptr, cudnnDestroy};
};

}  // namespace tare::cuda
