// Opens devices on first use, and keeps track of the default device.
#include <tare/core/device.h>

#include <array>
#include <atomic>
#include <mutex>
#include <ostream>

#include "base/environment.h"
#include "base/log.h"
#include "base/thread_state.h"
#include "device/backend.h"
#include "device/limit.h"

namespace tare {
namespace {

// Only shutdown() destroys a backend. They are leaked at exit, because a tensor in a static variable could
// outlive them otherwise.
std::array<std::atomic<Backend*>, most_gpus> gpu_backends;

Device first_default() {
  if (const auto chosen = environment("TARE_DEVICE", Device::parse)) {
    require_present(*chosen);
    return *chosen;
  }
  if (gpus().count > 0) return Device::cuda();
  if (gpus().expected) write_log(LogLevel::warning, text("using the CPU, because {}", gpus().why_none));
  return Device::cpu();
}

std::atomic<Device>& chosen_default() {
  static std::atomic<Device> device = first_default();
  return device;
}

}  // namespace

void require_present(Device device) {
  if (device == Device::cpu()) return;
  if (!device.is_cpu() && gpus().count == 0)
    fail<DeviceError>("{} is not available: {}", device, gpus().why_none);
  if (device.is_cpu() || device.index < 0 || device.index >= std::min(gpus().count, most_gpus)) {
    fail<DeviceError>("{} does not exist: the last device is {}", device, devices().back());
  }
}

Backend& backend(Device device) {
  if (device == Device::cpu()) return cpu_backend();
  require_present(device);
  std::atomic<Backend*>& slot = gpu_backends[device.index];
  if (Backend* opened = slot.load(std::memory_order_acquire)) return *opened;

  static std::mutex opening;
  const std::lock_guard lock(opening);
  if (slot == nullptr) {
    std::unique_ptr<Backend> opened = gpus().driver->open(device.index);
    opened->allocator().set_limit(limit_for(device));
    slot = opened.release();
  }
  return *slot;
}

bool is_open(Device device) {
  require_present(device);
  return device.is_cpu() || gpu_backends[device.index] != nullptr;
}

std::unique_ptr<Backend> take_backend(Device gpu) {
  return std::unique_ptr<Backend>(gpu_backends[gpu.index].exchange(nullptr));
}

std::vector<Backend*> open_backends() {
  std::vector<Backend*> opened{&cpu_backend()};
  for (Backend* gpu : gpu_backends) {
    if (gpu != nullptr) opened.push_back(gpu);
  }
  return opened;
}

Device Device::parse(std::string_view text) {
  const std::string name = lower_case(text);
  if (name == "cpu") return cpu();
  if (name == "cuda") return cuda();
  if (name.starts_with("cuda:")) {
    const auto index = parse_integer(std::string_view(name).substr(5));
    if (index && *index >= 0 && *index < most_gpus) return cuda(static_cast<int>(*index));
  }
  fail<ValueError>("got the device '{}', expected cpu, cuda or cuda:N", text);
}

std::vector<Device> devices() {
  std::vector<Device> all{Device::cpu()};
  for (int i = 0; i < std::min(gpus().count, most_gpus); ++i) all.push_back(Device::cuda(i));
  return all;
}

DeviceInfo device_info(Device device) { return backend(device).info(); }
std::optional<DeviceHealth> device_health(Device device) { return backend(device).health(); }

Device default_device() {
  const std::optional<Device>& own = this_thread.device;
  return own ? *own : chosen_default().load();
}

Device set_default_device(Device device) {
  require_present(device);
  return chosen_default().exchange(device);
}

void synchronize(Device device) { backend(local_device(device)).synchronize(); }

std::string to_string(Device device) {
  return device == Device::cpu() ? "cpu" : text("{}:{}", device.is_cpu() ? "cpu" : "cuda", device.index);
}

std::ostream& operator<<(std::ostream& out, Device device) { return out << to_string(device); }

}  // namespace tare
