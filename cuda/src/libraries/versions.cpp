#include "libraries/versions.h"

#include <cublas_v2.h>
#include <cudnn.h>

#include "base/fail.h"
#include "collectives/nccl_api.h"
#include "device/check.h"

namespace tare::cuda {
namespace {

std::string cuda_version(cudaError_t (*query)(int*), std::string_view call) {
  int number = 0;
  check(query(&number), call);
  return number == 0 ? "none" : text("{}.{}", number / 1000, number % 1000 / 10);
}

std::string cublas_version() {
  std::string number;
  for (const libraryPropertyType type : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL}) {
    int part = 0;
    if (cublasGetProperty(type, &part) != CUBLAS_STATUS_SUCCESS) return "unknown";
    number += text("{}{}", number.empty() ? "" : ".", part);
  }
  return number;
}

}  // namespace

std::vector<Version> library_versions() {
  const std::size_t cudnn = cudnnGetVersion();
  return {{"driver's CUDA", cuda_version(cudaDriverGetVersion, "cudaDriverGetVersion")},
          // cudaRuntimeGetVersion() fails without a usable driver, which is just when this version is most
          // useful.
          {"built for CUDA", text("{}.{}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10)},
          {"cuBLAS", cublas_version()},
          {"cuDNN", text("{}.{}.{}", cudnn / 10000, cudnn / 100 % 100, cudnn % 100)},
          {"NCCL", nccl_version()}};
}

}  // namespace tare::cuda
