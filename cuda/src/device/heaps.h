// The two ways in which a GPU's allocator can get its memory.
#pragma once

#include <tare/core/bytes.h>

#include "device/stream.h"
#include "memory/paged_heap.h"

namespace tare::cuda {

/// Returns a provider of CUDA virtual-memory pages on the device of `main`.
std::unique_ptr<PageProvider> device_pages(CudaStream& main, Bytes total);

/// Returns a heap that calls cudaMalloc for every block and caches nothing. It is slow, but needs no virtual
/// memory, and lets compute-sanitizer see where each tensor ends.
std::unique_ptr<Heap> malloc_heap(CudaStream& main);

}  // namespace tare::cuda
