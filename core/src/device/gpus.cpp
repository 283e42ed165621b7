// Finds and loads the CUDA back end. On a machine without NVIDIA's driver, the CUDA libraries are never
// loaded.
#include <dlfcn.h>
#include <unistd.h>

#include "base/environment.h"
#include "device/backend.h"
#include "host/back_end_library.h"

namespace tare {
namespace {

GpuDriver& load(const std::string& path) {
  if (is_missing(path)) {
    fail<DeviceError>("the CUDA back end, {}, does not exist; build Tare with nvcc on the PATH", path);
  }
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, "tare_gpu_driver") : nullptr;
  if (entry == nullptr) {
    fail<DeviceError>(
        "the CUDA back end did not load ({}); LD_LIBRARY_PATH must lead to CUDA, cuBLAS and cuDNN",
        dlerror());
  }
  return *reinterpret_cast<GpuDriver* (*)()>(entry)();
}

Gpus find_gpus() {
  const auto chosen = environment("TARE_CUDA_BACKEND");
  Gpus found{.expected = chosen || access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0};
  if (!chosen && dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) == nullptr) {
    found.why_none =
        "NVIDIA's driver library, libcuda.so.1, was not found; a GPU needs that driver installed";
    return found;
  }
  try {
    found.driver = &load(chosen.value_or(beside_this_library("libtare_cuda.so")));
    found.count = found.driver->device_count();
    if (found.count == 0) {
      found.why_none = "the driver shows no GPU; check CUDA_VISIBLE_DEVICES and nvidia-smi";
      found.expected = found.expected && std::getenv("CUDA_VISIBLE_DEVICES") == nullptr;
    }
  } catch (const DeviceError& error) {
    found.why_none = error.what();
  }
  return found;
}

}  // namespace

const Gpus& gpus() {
  static const auto* found = new Gpus(find_gpus());
  return *found;
}

}  // namespace tare
