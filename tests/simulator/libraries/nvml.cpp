// NVML. It knows a GPU only by its address on the bus.
#include <array>
#include <cstdio>
#include <string>

#include "simulator/runtime/call.h"

namespace tare::simulator {
namespace {

constexpr int success = 0, not_supported = 3, not_found = 6;
bool has_started = false;

std::string address_of(int device) { return "0000:" + std::to_string(90 - device) + ":00.0"; }

template <class Body>
int answer(const char* name, const Body& body) {
  if (!has_started) violation(std::string(name) + " came before nvmlInit_v2");
  if (must_fail(name)) return not_supported;
  body();
  return success;
}

}  // namespace

Sensors& sensors(int device) {
  static std::array<Sensors, 64> all;
  return all.at(device);
}

}  // namespace tare::simulator

using namespace tare::simulator;

cudaError_t cudaDeviceGetPCIBusId(char* pciBusId, int len, int device) {
  return runtime_call(__func__, [&] {
    std::snprintf(pciBusId, len, "%s", address_of(device).c_str());
    return exists(device) ? cudaSuccess : cudaErrorInvalidDevice;
  });
}

extern "C" {

int nvmlInit_v2() {
  has_started = !must_fail(__func__);
  return has_started ? success : not_supported;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, Sensors** gpu) {
  for (int device = 0; exists(device); ++device) {
    if (address == address_of(device)) return answer(__func__, [&] { *gpu = &sensors(device); });
  }
  return not_found;
}

int nvmlDeviceGetUtilizationRates(const Sensors* gpu, unsigned* rates) {
  return answer(__func__, [&] {
    rates[0] = gpu->percent_busy;
    rates[1] = 0;
  });
}

int nvmlDeviceGetTemperature(const Sensors* gpu, int /*sensor*/, unsigned* degrees) {
  return answer(__func__, [&] { *degrees = gpu->celsius; });
}

int nvmlDeviceGetCurrentClocksThrottleReasons(const Sensors* gpu, unsigned long long* reasons) {
  return answer(__func__, [&] { *reasons = gpu->clock_reasons; });
}
}
