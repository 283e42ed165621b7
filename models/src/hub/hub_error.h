#pragma once

#include <chrono>
#include <stdexcept>
#include <thread>

namespace tare::models {

/// Why a file could not be had, as a clause. Repository makes a FileError of it that names the model.
class HubError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// One that another try may get past: no connection, a broken one, or a server that is busy or failing.
class TransientError : public HubError {
 public:
  using HubError::HubError;
};

/// The tries in a row that may come to nothing.
inline constexpr int hub_attempts = 3;

inline void back_off(int failures) {
  std::this_thread::sleep_for(std::chrono::milliseconds(250) * failures * failures);
}

}  // namespace tare::models
