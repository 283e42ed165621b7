// Small, long-lived buffers for the back end's own use. They do not count towards the memory limit. The right
// device must be current when they are allocated.
#pragma once

#include <cstddef>
#include <memory>

#include "device/check.h"

namespace tare::cuda {

using Buffer = std::unique_ptr<void, void (*)(void*)>;

inline Buffer device_buffer(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "cudaMalloc");
  return {memory, [](void* p) { check_quietly(cudaFree(p), "cudaFree"); }};
}

inline Buffer pinned_buffer(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, bytes, cudaHostAllocDefault), "cudaHostAlloc");
  return {memory, [](void* p) { check_quietly(cudaFreeHost(p), "cudaFreeHost"); }};
}

}  // namespace tare::cuda
