#pragma once

#include <unistd.h>

#include <fstream>

#include "support/log.h"
#include "support/replicas.h"

namespace tare::test {

/// What Linux says that the process has in memory.
inline Bytes resident_bytes() {
  std::size_t size = 0, pages = 0;
  std::ifstream("/proc/self/statm") >> size >> pages;
  return Bytes(pages * sysconf(_SC_PAGESIZE));
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool has_sanitizer = true;
#else
inline constexpr bool has_sanitizer = false;
#endif
/// Sanitizers and the simulated device keep memory of their own.
inline bool shows_in_process_memory() { return !has_sanitizer && default_device().is_cpu(); }

inline Bytes scaled(Bytes bytes, double factor) {
  return Bytes(static_cast<std::size_t>(static_cast<double>(bytes.count()) * factor));
}

/// The error that `action` must throw.
inline OutOfMemory shortage_in(const std::function<void()>& action) {
  try {
    action();
  } catch (const OutOfMemory& error) {
    return error;
  }
  throw std::logic_error("it did not run out of memory");
}

inline nn::Dense wide_dense(std::int64_t units, const nn::Activation& activation = nn::tanh) {
  return nn::Dense(units, {.activation = activation, .dtype = float64});
}

inline nn::Conv2D wide_conv(std::int64_t filters) {
  return {filters, 3, {.padding = 1, .activation = nn::relu, .dtype = float64}};
}

}  // namespace tare::test
