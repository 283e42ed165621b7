// A copy reads its source and writes its target only when it runs, whether or not the host's side is pinned.
#include <cstring>

#include "simulator/runtime/call.h"
#include "simulator/runtime/capture.h"
#include "simulator/runtime/memory.h"

using namespace tare::simulator;

cudaError_t cudaMemcpyAsync(void* dst, const void* src, size_t count, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return runtime_call(__func__, [&] {
    const bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
    const bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
    if (is_device_address(src) != from_device || is_device_address(dst) != to_device) {
      violation("cudaMemcpyAsync: the pointers do not match the direction");
    }
    const auto* from = static_cast<const std::byte*>(src);
    const auto* to = static_cast<const std::byte*>(dst);
    if (from < to + count && to < from + count) violation("cudaMemcpyAsync: source and target overlap");
    const bool pageable = (!from_device && !is_pinned(src, count)) || (!to_device && !is_pinned(dst, count));
    if (pageable && is_capturing(stream)) return spoil(stream, cudaErrorStreamCaptureUnsupported);

    Work work{"cudaMemcpyAsync", {}, [=] { std::memcpy(dst, src, count); }, count};
    if (from_device) work.ranges.push_back({src, count, "the source"});
    if (to_device) work.ranges.push_back({dst, count, "the target"});
    // Without kernels there are no results. Zeros say that no kernel reported a fault.
    if (!to_device && !settings().compute) std::memset(dst, 0, count);
    return submit(stream, std::move(work));
  });
}

cudaError_t cudaMemsetAsync(void* devPtr, int value, size_t count, cudaStream_t stream) {
  return runtime_call(__func__, [&] {
    return submit(stream, {"cudaMemsetAsync", {{devPtr, count, "the target"}}, [=] {
                             std::memset(devPtr, value, count);
                           }});
  });
}
