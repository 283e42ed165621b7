// A simulated CUDA device, for tests. It stands in for NVIDIA's runtime, driver, cuBLAS and cuDNN below the
// unchanged sources of cuda/. Whatever CUDA refuses, it refuses; whatever CUDA leaves undefined ends the
// process with a message. docs/gpu.md lists its rules.
#pragma once

#include <cstdint>
#include <string>

namespace tare::simulator {

/// The exit status after a violation.
inline constexpr int violation_status = 70;

/// Of blocks in a grid, warps in a block and lanes in a warp.
enum class Order : std::uint8_t { forward, reverse, random };

/// Each starts as its environment variable says. Change them only while no work is queued.
struct Settings {
  int devices = 2;              ///< TARE_SIMULATED_DEVICES
  int capability = 90;          ///< TARE_SIMULATED_CAPABILITY
  Order order = Order::random;  ///< TARE_SIMULATED_ORDER
  /// TARE_SIMULATED_COMPUTE. Without it kernels are skipped, memory is never touched and downloads give
  /// zeros.
  bool compute = true;
  bool virtual_memory = true;  ///< TARE_SIMULATED_VMM: whether the devices support it.
  std::size_t memory = std::size_t{16} << 30U;
};

Settings& settings();

/// Restarts the random order of streams and threads. TARE_SIMULATED_SEED is the first seed.
void set_seed(std::uint64_t seed);

struct Failure {
  int code = 999;  ///< For the runtime and the driver; the libraries choose their own. 999 is "unknown".
  int after = 0;   ///< Calls that succeed first.
  int times = 1;
};

/// Makes a function fail. TARE_SIMULATED_FAILURE=NAME:CODE makes one always fail.
void inject(const std::string& call, const Failure& failure = {});

/// How often a function has been called.
std::int64_t calls(const std::string& call);

/// How often the host has waited for a device, by any call.
std::int64_t synchronizations();

}  // namespace tare::simulator
