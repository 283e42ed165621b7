// Where tensors live and ops run.
//
//   for (Device d : devices()) std::cout << d << ": " << device_info(d).free_memory << " free\n";
//   set_default_device(Device::parse("cuda:1"));
#pragma once

#include <tare/core/bytes.h>

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace tare {

enum class DeviceType : std::uint8_t { cpu, cuda };

struct Device {
  DeviceType type = DeviceType::cpu;
  int index = 0;

  static constexpr Device cpu() { return {}; }
  static constexpr Device cuda(int index = 0) { return {DeviceType::cuda, index}; }
  /// Reads "cpu", "cuda" or "cuda:N".
  static Device parse(std::string_view text);

  bool is_cpu() const { return type == DeviceType::cpu; }
  friend bool operator==(Device, Device) = default;
};

struct DeviceInfo {
  std::string name = {};
  Bytes total_memory = {};
  Bytes free_memory = {};  ///< As the system sees it: Tare's cache counts as used.
};

/// The CPU, then every usable GPU.
std::vector<Device> devices();
DeviceInfo device_info(Device device);

/// Where parameters and new tensors go: TARE_DEVICE if set, else the first GPU, else the CPU.
Device default_device();
/// Applies to all threads. Returns the previous default.
Device set_default_device(Device device);

/// Waits for the work queued on `device`, and throws any error that this thread's kernels reported.
void synchronize(Device device = default_device());

std::string to_string(Device device);
std::ostream& operator<<(std::ostream& out, Device device);

}  // namespace tare
