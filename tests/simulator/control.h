// A simulated CUDA device, for tests. It stands in for NVIDIA's runtime, driver, cuBLAS, cuDNN, cuFFT and
// NCCL below the unchanged sources of cuda/. Whatever CUDA refuses, it refuses; whatever CUDA leaves
// undefined ends the process with a message. docs/contributing/gpu.md lists its rules.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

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
  /// TARE_SIMULATED_WIDE_SUMS. With it cuBLAS and cuDNN accumulate in float64 whatever the compute type,
  /// which tells a wrong result from a rounded one.
  bool wide_sums = false;
  bool virtual_memory = true;  ///< TARE_SIMULATED_VMM: whether the devices support it.
  std::size_t memory = std::size_t{16} << 30U;
  /// TARE_SIMULATED_PATIENCE. A thread that waits or polls for other ranks is in a deadlock once no work has
  /// been queued or run for this many seconds.
  double patience = 20;
  /// TARE_SIMULATED_NCCL_FOLDER. If set, NCCL's ranks are processes, which all name this existing folder and
  /// pass their data through it. A launch is then in progress until the other ranks' inputs have arrived, and
  /// no wait for them counts as a deadlock.
  std::string nccl_folder;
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

/// How often a function has been called. Three costs that the libraries hide count as calls too: "cudnn
/// heuristic" (a finalized query), "cudnn compilation" (a plan that is finalized from an engine that compiles
/// at run time) and "nccl launch thread" (a launch on a non-blocking communicator).
std::int64_t calls(const std::string& call);

/// How often the host has waited for a device, by any call.
std::int64_t synchronizations();

/// The work that is now queued on the streams that `device` has, and all later work on them, waits until
/// resume(). Streams created later are not held. Host waits for held work block, and are no deadlock.
void stall(int device);
void resume(int device);

/// Whether the process has a context on the device.
bool holds_context(int device);
/// What another process holds of the device's memory, in place of the last figure.
void set_foreign_bytes(int device, std::size_t bytes);

/// What NVML reports.
struct Sensors {
  unsigned percent_busy = 0, celsius = 30;
  unsigned long long clock_reasons = 0;
};
Sensors& sensors(int device);

/// A line for each that has ended, after those that it lay in: "outer/inner".
std::string nvtx_ranges();

struct Traced {
  enum class Kind : std::uint8_t { work, record, wait };

  Kind kind;
  int device;
  const void* stream;
  std::string name;   ///< Of work, such as "ncclAllReduce".
  const void* event;  ///< Of a record or a wait.
  std::size_t bytes;  ///< Of a copy, or of a collective's send buffer.
};

/// What was queued, in the order in which the host queued it (for a graph launch, one entry for each node),
/// between start_trace() and stop_trace().
void start_trace();
std::vector<Traced> stop_trace();

/// NCCL's, one for each rank, that are neither destroyed nor aborted.
int live_communicators();

}  // namespace tare::simulator
