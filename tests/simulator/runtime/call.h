// What every simulated call does first.
#pragma once

#include <cuda.h>

#include <mutex>
#include <random>

#include "simulator/control.h"
#include "simulator/runtime/mutex.h"
#include "simulator/runtime/submit.h"

namespace tare::simulator {

std::mt19937_64& random_bits();

/// Counts the call, and returns the code that it must fail with, or 0.
int injected(const char* call);

/// What cudaGetLastError() will return on this thread.
cudaError_t& last_error();

template <class Body>
cudaError_t runtime_call(const char* name, const Body& body) {
  const std::lock_guard lock(mutex());
  const int code = injected(name);
  const cudaError_t result = code != 0 ? static_cast<cudaError_t>(code) : body();
  if (result != cudaSuccess && result != cudaErrorNotReady) last_error() = result;
  return result;
}

template <class Body>
CUresult driver_call(const char* name, const Body& body) {
  const std::lock_guard lock(mutex());
  const int code = injected(name);
  return code != 0 ? static_cast<CUresult>(code) : body();
}

inline bool exists(int device) { return device >= 0 && device < settings().devices; }

/// current_device(), for a call that creates a context there if it has none.
int use_current_device();

}  // namespace tare::simulator
