// The hub client's internal exceptions, and its policy for retries.
#pragma once

#include <chrono>
#include <stdexcept>
#include <thread>

namespace tare::models {

/// Says why a file could not be fetched. The message is a clause, which Repository puts into a FileError that
/// names the model.
class HubError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An error that a retry may fix: a failed or broken connection, or a busy or failing server.
class TransientError : public HubError {
 public:
  using HubError::HubError;
};

/// The client gives up after this many consecutive attempts without progress.
inline constexpr int hub_attempts = 3;

inline void back_off(int failures) {
  std::this_thread::sleep_for(std::chrono::milliseconds(250) * failures * failures);
}

}  // namespace tare::models
