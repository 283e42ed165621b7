#pragma once

#include <tare/core/bytes.h>

#include "device/stream.h"
#include "memory/paged_heap.h"

namespace tare::cuda {

/// Pages of CUDA virtual memory on the device of `main`.
std::unique_ptr<PageProvider> device_pages(CudaStream& main, Bytes total);

/// One cudaMalloc for each block, and no cache. It is slow, but needs no virtual memory, and lets
/// compute-sanitizer see where each tensor ends.
std::unique_ptr<Heap> malloc_heap(CudaStream& main);

}  // namespace tare::cuda
