// Defines tare_gpu_driver, the one symbol that libtare looks up in this library. Loading the library also
// registers its kernels.
#include <nvtx3/nvToolsExt.h>

#include "collectives/communicator.h"
#include "device/gpu.h"
#include "libraries/versions.h"

namespace tare::cuda {
namespace {

class CudaDriver final : public GpuDriver {
 public:
  int device_count() override {
    int count = 0;  // A failed call leaves it unwritten.
    const cudaError_t result = cudaGetDeviceCount(&count);
    if (result != cudaErrorNoDevice) check(result, "cudaGetDeviceCount");
    return count;
  }

  std::unique_ptr<Backend> open(int index) override {
    const OnDevice current(index);
    return std::make_unique<Gpu>(index);
  }

  void close(std::unique_ptr<Backend> gpu) override {
    const OnDevice current(static_cast<Gpu&>(*gpu).index());
    gpu = nullptr;
    check(cudaDeviceReset(), "cudaDeviceReset");
  }

  std::unique_ptr<Communicator> communicator(ReplicaGroup& group) override {
    return nccl_communicator(group);
  }

  std::vector<Version> versions() override { return library_versions(); }

  void begin_range(const char* name) override { nvtxRangePushA(name); }
  void end_range() override { nvtxRangePop(); }
};

}  // namespace
}  // namespace tare::cuda

extern "C" tare::GpuDriver* tare_gpu_driver() {
  static auto* driver = new tare::cuda::CudaDriver;
  return driver;
}
