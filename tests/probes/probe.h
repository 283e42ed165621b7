// A probe is a short-lived process, so what it creates on the GPU is left for the exit to free.
#pragma once

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <functional>
#include <vector>

/// For any of NVIDIA's status types. A failure ends the test.
#define OK(call) ::tare::probe::require(static_cast<int>(call), #call)

namespace tare::probe {

using Floats = std::vector<float>;

void require(int status, const char* call);

cudaStream_t stream();
void* zeroed(std::size_t bytes);
void write(void* to, const void* from, std::size_t bytes);
Floats download(const void* from, std::size_t count);

template <class T>
T* upload(const std::vector<T>& values) {
  void* memory = zeroed(values.size() * sizeof(T));
  write(memory, values.data(), values.size() * sizeof(T));
  return static_cast<T*>(memory);
}

/// What `work` queues on stream().
cudaGraphExec_t capture(const std::function<void()>& work);

}  // namespace tare::probe
