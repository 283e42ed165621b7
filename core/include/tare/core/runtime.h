// Process-wide settings: the thread count, the random seed and logging. Each setter applies to all threads,
// and returns the previous value.
//
//   set_thread_count(4);
//   set_seed(42);
//   set_log_sink([](LogLevel level, std::string_view line) { my_logger.write(line); });
#pragma once

#include <tare/core/visibility.h>

#include <cstdint>
#include <functional>
#include <string_view>

namespace tare {

/// Returns the number of threads that one CPU op may use. The default is `TARE_THREADS` or `OMP_NUM_THREADS`
/// if either is set, and otherwise the number of cores that the process's affinity mask and cgroup quota
/// allow.
TARE_API int thread_count();
/// Sets the number of threads that one CPU op may use, from 1 to 4,096, and returns the previous number.
TARE_API int set_thread_count(int count);

/// Restarts the random stream behind initial weights, shuffling, dropout and random tensors, and returns the
/// previous seed. A process starts with the seed 0, so runs are reproducible by default.
TARE_API std::uint64_t set_seed(std::uint64_t seed);

/// The levels of log messages, from the least detailed to the most detailed.
enum class LogLevel : std::uint8_t { silent, error, warning, info, debug };

/// Returns the most detailed level that is logged. The default is `TARE_VERBOSITY` if it is set, and
/// otherwise `info`, which includes training progress.
TARE_API LogLevel verbosity();
/// Sets the most detailed level that is logged, and returns the previous level.
TARE_API LogLevel set_verbosity(LogLevel level);

/// A function that receives log lines, each without its newline. Tare never calls it from two threads at
/// once.
using LogSink = std::function<void(LogLevel level, std::string_view line)>;
/// Sends the log to `sink`, and returns the previous sink. An empty sink, the default, means standard error.
TARE_API LogSink set_log_sink(LogSink sink);

/// Writes a line to Tare's log, if verbosity() includes `level`.
TARE_API void write_log(LogLevel level, std::string_view words);

}  // namespace tare
