// cuDNN's handle, and how its calls report errors.
#pragma once

#include <cudnn.h>

#include <functional>
#include <string>

#include "simulator/libraries/registry.h"

namespace tare::simulator {

struct CudnnHandle : Handle {
  static constexpr const char* kind = "cuDNN handle";
};

/// Runs the body of an entry point, unless a test wants it to fail. A refusal becomes the status and the
/// thread's last error.
cudnnStatus_t cudnn_call(const char* name, const std::function<void()>& body);

/// Leaves the body of the entry point.
[[noreturn]] void refuse(cudnnStatus_t status, const std::string& why);

inline void require(bool condition, const char* otherwise, cudnnStatus_t status = CUDNN_STATUS_BAD_PARAM) {
  if (!condition) refuse(status, otherwise);
}

inline void require_simulated(bool condition, const char* otherwise) {
  require(condition, otherwise, CUDNN_STATUS_NOT_SUPPORTED);
}

/// Refuses if a test has asked for the call to fail.
void count_call(const char* name);

void require_launched(cudaError_t error);

/// Of a cudnnDataType_t. Refuses those that are not simulated.
cudaDataType element_type(std::int64_t type);

Use<CudnnHandle> use_handle(cudnnHandle_t handle);

}  // namespace tare::simulator
