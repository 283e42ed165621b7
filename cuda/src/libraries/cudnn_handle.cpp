#include "libraries/cudnn_handle.h"

#include <numeric>

#include "base/fail.h"
#include "libraries/disk_cache.h"

namespace tare::cuda {

Cudnn::Cudnn(Gpu& gpu)
    : device_(gpu.index()),
      platform_(text("{}, cuDNN {}", platform_key(gpu.properties()), cudnnGetVersion())),
      main_(gpu.stream().get()) {
  cudnnHandle_t handle = nullptr;
  check(cudnnCreate(&handle), "cudnnCreate");
  handle_.reset(handle);
  check(cudnnSetStream(handle, main_), "cudnnSetStream");
}

std::optional<Plan> Cudnn::plan(const PlanRequest& request) {
  const std::string key = text("{}; {}; {}", platform_, TARE_PLANNING_DIGEST, request.description);
  return query([&](cudnnHandle_t handle) {
    if (const auto json = read_cached(key)) {
      if (auto known = plan_from_json(*json, handle)) return known;
    }
    std::optional<Plan> plan = choose_plan(request, handle);
    if (const auto json = plan && plan->engine && plan->engine->compiles ? to_json(*plan) : std::nullopt)
      write_cached(key, *json);
    return plan;
  });
}

void Cudnn::queue(const Launch& launch, const std::function<void(cudnnHandle_t)>& calls) {
  const std::lock_guard lock(mutex_);
  auto* const stream = static_cast<cudaStream_t>(launch.stream);
  if (stream == main_) return calls(handle_.get());
  // A capture stream is destroyed soon after the capture, so switch the handle back to the main stream
  // afterwards.
  check(cudnnSetStream(handle_.get(), stream), "cudnnSetStream");
  try {
    calls(handle_.get());
  } catch (...) {
    cudnnSetStream(handle_.get(), main_);
    throw;
  }
  check(cudnnSetStream(handle_.get(), main_), "cudnnSetStream");
}

void Cudnn::execute(const Plan& plan, std::span<void* const> tensors, const Launch& launch) {
  std::vector<std::int64_t> ids(tensors.size());
  std::iota(ids.begin(), ids.end(), first_tensor_id);
  Descriptor pointers(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  pointers.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, ids.size(), ids.data())
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, ids.size(),
           static_cast<const void*>(tensors.data()))
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, launch.workspace)
      .finalize();
  queue(launch, [&](cudnnHandle_t handle) {
    check(cudnnBackendExecute(handle, plan.plan.get(), pointers.get()), "cudnnBackendExecute");
  });
}

}  // namespace tare::cuda
