// Settings for the program that hosts Tare. Each applies to all threads and returns the previous value.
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

/// Threads that one CPU op may use: TARE_THREADS or OMP_NUM_THREADS if set, else as many as the process's
/// affinity mask and cgroup quota allow.
TARE_API int thread_count();
TARE_API int set_thread_count(int count);

/// Restarts the stream behind initial weights, shuffles, dropout and random tensors. A process starts at 0.
TARE_API std::uint64_t set_seed(std::uint64_t seed);

enum class LogLevel : std::uint8_t { silent, error, warning, info, debug };

/// The most detailed level that is shown: TARE_VERBOSITY if set, else info, which includes training progress.
TARE_API LogLevel verbosity();
TARE_API LogLevel set_verbosity(LogLevel level);

/// Receives whole lines without their newline, one call at a time. An empty sink means standard error.
using LogSink = std::function<void(LogLevel level, std::string_view line)>;
TARE_API LogSink set_log_sink(LogSink sink);

/// Adds a line of your own to that log, if its level is shown.
TARE_API void write_log(LogLevel level, std::string_view words);

}  // namespace tare
