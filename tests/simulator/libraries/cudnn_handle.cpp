#include "simulator/libraries/cudnn_handle.h"

#include <cstdio>

namespace tare::simulator {
namespace {

struct Refusal {
  cudnnStatus_t status;
  std::string why;
};

thread_local char last_message[256];  // Not a std::string, which would be gone before the last call.

}  // namespace

cudnnStatus_t cudnn_call(const char* name, const std::function<void()>& body) {
  try {
    count_call(name);
    body();
    return CUDNN_STATUS_SUCCESS;
  } catch (const Refusal& refusal) {
    std::snprintf(last_message, sizeof last_message, "%s: %s", name, refusal.why.c_str());
    return refusal.status;
  }
}

void refuse(cudnnStatus_t status, const std::string& why) { throw Refusal{status, why}; }

void count_call(const char* name) {
  require(!must_fail(name), "a test asked for this failure", CUDNN_STATUS_INTERNAL_ERROR);
}

void require_launched(cudaError_t error) {
  if (error == cudaSuccess) return;
  refuse(CUDNN_STATUS_EXECUTION_FAILED_CUDART, "the launch failed with CUDA error " + std::to_string(error));
}

cudaDataType element_type(std::int64_t type) {
  switch (type) {
    case CUDNN_DATA_HALF: return CUDA_R_16F;
    case CUDNN_DATA_BFLOAT16: return CUDA_R_16BF;
    case CUDNN_DATA_FLOAT: return CUDA_R_32F;
    case CUDNN_DATA_DOUBLE: return CUDA_R_64F;
    default: refuse(CUDNN_STATUS_NOT_SUPPORTED, "data type " + std::to_string(type) + " is not simulated");
  }
}

Use<CudnnHandle> use_handle(cudnnHandle_t handle) {
  require(handle != nullptr, "the handle is null");
  return Use<CudnnHandle>(handle);
}

}  // namespace tare::simulator

using namespace tare::simulator;

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return cudnn_call("cudnnCreate", [&] {
    require(handle != nullptr, "there is nowhere to put the handle");
    *handle = static_cast<cudnnHandle_t>(Registry<CudnnHandle>::add(std::make_shared<CudnnHandle>()));
  });
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  return cudnn_call("cudnnDestroy", [&] {
    const auto use = use_handle(handle);
    Registry<CudnnHandle>::remove(handle);
  });
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
  return cudnn_call("cudnnSetStream", [&] { use_handle(handle)->stream = streamId; });
}

size_t cudnnGetVersion() { return CUDNN_VERSION; }

const char* cudnnGetErrorString(cudnnStatus_t status) {
  switch (status) {
    case CUDNN_STATUS_SUCCESS: return "CUDNN_STATUS_SUCCESS";
    case CUDNN_STATUS_NOT_INITIALIZED: return "CUDNN_STATUS_NOT_INITIALIZED";
    case CUDNN_STATUS_BAD_PARAM: return "CUDNN_STATUS_BAD_PARAM";
    case CUDNN_STATUS_BAD_PARAM_NULL_POINTER: return "CUDNN_STATUS_BAD_PARAM_NULL_POINTER";
    case CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED: return "CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED";
    case CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE: return "CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE";
    case CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH: return "CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH";
    case CUDNN_STATUS_BAD_PARAM_SIZE_INSUFFICIENT: return "CUDNN_STATUS_BAD_PARAM_SIZE_INSUFFICIENT";
    case CUDNN_STATUS_NOT_SUPPORTED: return "CUDNN_STATUS_NOT_SUPPORTED";
    case CUDNN_STATUS_NOT_SUPPORTED_SHAPE: return "CUDNN_STATUS_NOT_SUPPORTED_SHAPE";
    case CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH: return "CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH";
    case CUDNN_STATUS_INTERNAL_ERROR: return "CUDNN_STATUS_INTERNAL_ERROR";
    case CUDNN_STATUS_EXECUTION_FAILED_CUDART: return "CUDNN_STATUS_EXECUTION_FAILED_CUDART";
    default: return "a status that the simulated cuDNN never returns";
  }
}

void cudnnGetLastErrorString(char* message, size_t max_size) {
  std::snprintf(message, max_size, "%s", last_message);
  last_message[0] = '\0';
}
