#pragma once

#include <tare/core/device.h>

namespace tare::nn {

/// Tracks the load, temperature and throttling of a trainer's GPUs over an epoch.
class Gauges {
 public:
  explicit Gauges(std::vector<Device> devices) : devices_(std::move(devices)) {}

  void read();
  bool has_read() const { return has_read_; }
  /// Returns the mean load and the highest temperature for the epoch's log line, or an empty string if they
  /// are unknown.
  std::string summary() const;
  void warn_of_throttling() const;

 private:
  std::vector<Device> devices_;
  bool has_read_ = false;
  double loads_ = 0;
  int load_count_ = 0;
  std::optional<double> hottest_;
  Throttling worst_ = Throttling::none;
  Device throttled_;
};

}  // namespace tare::nn
