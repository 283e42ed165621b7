// Devices: the CPU and the GPUs on which tensors are stored and ops run.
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

/// The types of device that Tare supports.
enum class DeviceType : std::uint8_t { cpu, cuda };

/// Identifies the CPU or one GPU. An op throws a DeviceError if its tensors are on different devices, so move
/// them first with Tensor::to().
struct TARE_API Device {
  DeviceType type = DeviceType::cpu;
  int index = 0;  ///< The number of the GPU. It is 0 for the CPU.

  /// Returns the CPU device.
  static constexpr Device cpu() { return {}; }
  /// Returns the GPU with this index, without checking that it exists.
  static constexpr Device cuda(int index = 0) { return {DeviceType::cuda, index}; }
  /// Parses "cpu", "cuda" or "cuda:N". Throws a ValueError for any other text.
  static Device parse(std::string_view text);

  bool is_cpu() const { return type == DeviceType::cpu; }
  friend bool operator==(Device, Device) = default;
};

/// The name and memory of a device, as returned by device_info().
struct DeviceInfo {
  std::string name = {};
  Bytes total_memory = {};
  Bytes free_memory = {};  ///< Free memory as the system reports it, so Tare's cache counts as used.
};

/// The reason why a GPU is running below its usual clock speed, from least to most serious.
enum class Throttling : std::uint8_t { none, power_cap, heat, hardware };

/// A GPU's load and temperature, as returned by device_health(). Values that the GPU does not report are
/// empty.
struct DeviceHealth {
  /// The fraction of recent time in which a kernel was running, from 0 to 1.
  std::optional<double> load = {};
  std::optional<double> celsius = {};
  Throttling throttling = Throttling::none;
};

/// Returns the CPU, followed by every usable GPU.
TARE_API std::vector<Device> devices();
/// Returns the name and memory of `device`. For the CPU, the figures respect the process's cgroup limit.
TARE_API DeviceInfo device_info(Device device);
/// Returns a GPU's load, temperature and throttling state. Returns nothing for the CPU, or if NVIDIA's
/// management library (NVML) is missing.
TARE_API std::optional<DeviceHealth> device_health(Device device);

/// Returns the device on which parameters and new tensors are created. Initially that is the device named by
/// `TARE_DEVICE` if the variable is set, otherwise the first GPU, otherwise the CPU.
TARE_API Device default_device();
/// Sets the default device for all threads, and returns the previous default.
TARE_API Device set_default_device(Device device);

/// Waits for the work queued on `device`, and throws any error that this thread's kernels reported.
TARE_API void synchronize(Device device = default_device());

/// Releases everything that Tare holds on a GPU: cached memory, compiled programs, idle replicas, library
/// handles and the CUDA context. Other code in the process may be sharing that context. Tare opens the GPU
/// again when it is next used.
///
/// If tensors are still alive on the GPU, this throws a ValueError that lists them, and the GPU stays open.
/// No other thread may use the GPU during the call.
TARE_API void shutdown(Device device);

/// Formats a device as "cpu" or "cuda:N".
TARE_API std::string to_string(Device device);
TARE_API std::ostream& operator<<(std::ostream& out, Device device);

}  // namespace tare
