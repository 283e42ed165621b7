// NVML's header is not in every toolkit, so the few calls that we need are declared here.
#include "device/health.h"

#include <dlfcn.h>

#include <array>

#include "device/check.h"

namespace tare::cuda {
namespace {

constexpr int success = 0, sensor_of_die = 0;
constexpr unsigned long long at_power_cap = 0x4, hardware_slowdown = 0x8 | 0x80, too_hot = 0x20 | 0x40;

struct Utilization {
  unsigned gpu, memory;
};

/// Calls an NVML function by name. Returns false if the function is missing or fails.
template <class... Arguments>
bool call(const char* name, Arguments... arguments) {
  static void* const loaded = dlsym(RTLD_DEFAULT, "nvmlInit_v2") == nullptr
                                  ? dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL)
                                  : nullptr;
  const auto function =
      reinterpret_cast<int (*)(Arguments...)>(dlsym(loaded != nullptr ? loaded : RTLD_DEFAULT, name));
  return function != nullptr && function(arguments...) == success;
}

}  // namespace

std::optional<DeviceHealth> health_of(int device) {
  static const bool has_started = call("nvmlInit_v2");
  if (!has_started) return std::nullopt;
  // Look the GPU up by PCI address, because NVML has its own numbering and ignores CUDA_VISIBLE_DEVICES.
  std::array<char, 32> address{};
  check(cudaDeviceGetPCIBusId(address.data(), address.size(), device), "cudaDeviceGetPCIBusId");
  void* gpu = nullptr;
  if (!call("nvmlDeviceGetHandleByPciBusId_v2", address.data(), &gpu)) return std::nullopt;

  DeviceHealth health;
  if (Utilization busy{}; call("nvmlDeviceGetUtilizationRates", gpu, &busy)) health.load = busy.gpu / 100.0;
  if (unsigned degrees = 0; call("nvmlDeviceGetTemperature", gpu, sensor_of_die, &degrees))
    health.celsius = degrees;
  unsigned long long reasons = 0;
  if (call("nvmlDeviceGetCurrentClocksEventReasons", gpu, &reasons) ||
      call("nvmlDeviceGetCurrentClocksThrottleReasons", gpu, &reasons)) {
    health.throttling = (reasons & too_hot) != 0             ? Throttling::heat
                        : (reasons & hardware_slowdown) != 0 ? Throttling::hardware
                        : (reasons & at_power_cap) != 0      ? Throttling::power_cap
                                                             : Throttling::none;
  }
  return health;
}

}  // namespace tare::cuda
