// Where tensors live and ops run.
//
//   for (Device d : devices()) std::cout << d << ": " << device_info(d).free_memory << " free\n";
//   set_default_device(Device::parse("cuda:1"));
#pragma once

#include <tare/core/bytes.h>

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tare {

enum class DeviceType : std::uint8_t { cpu, cuda };

struct TARE_API Device {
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

/// Why a GPU runs below its usual clock, from mild to grave.
enum class Throttling : std::uint8_t { none, power_cap, heat, hardware };

/// What a card does not report is absent.
struct DeviceHealth {
  std::optional<double> load = {};  ///< The share of the last moments in which a kernel ran, from 0 to 1.
  std::optional<double> celsius = {};
  Throttling throttling = Throttling::none;
};

/// The CPU, then every usable GPU.
TARE_API std::vector<Device> devices();
TARE_API DeviceInfo device_info(Device device);
/// Nothing for the CPU, or without NVIDIA's management library.
TARE_API std::optional<DeviceHealth> device_health(Device device);

/// Where parameters and new tensors go: TARE_DEVICE if set, else the first GPU, else the CPU.
TARE_API Device default_device();
/// Applies to all threads. Returns the previous default.
TARE_API Device set_default_device(Device device);

/// Waits for the work queued on `device`, and throws any error that this thread's kernels reported.
TARE_API void synchronize(Device device = default_device());

/// Gives a GPU back altogether: its cache, the compiled programs and idle replicas that use it, and CUDA's
/// context, which other code in the process may share. Its next use opens it again. If tensors are still
/// alive on it, a ValueError lists them, and it stays open. No other thread may be using it.
TARE_API void shutdown(Device device);

TARE_API std::string to_string(Device device);
TARE_API std::ostream& operator<<(std::ostream& out, Device device);

}  // namespace tare
