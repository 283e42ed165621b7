#pragma once

#include <tare/core/device.h>
#include <unistd.h>

#include <fstream>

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

}  // namespace tare::test
