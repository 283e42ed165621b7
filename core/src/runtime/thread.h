#pragma once

#include <tare/core/device.h>

#include <optional>
#include <string>

namespace tare {

/// Where a replica's thread departs from the process.
struct ThreadSettings {
  std::optional<Device> device = {};  ///< For default_device().
  int threads = 0;                    ///< For thread_count(), unless it is 0.
  const std::string* name = nullptr;  ///< Errors carry it.
};

inline ThreadSettings& thread_settings() {
  thread_local constinit ThreadSettings settings;
  return settings;
}

/// Ends the OpenMP threads that this one has started. Between ops they spin, on cores that others may need.
void dismiss_helper_threads();

}  // namespace tare
