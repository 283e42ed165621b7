#pragma once

#include <tare/core/device.h>

namespace tare::nn {

/// The health of a trainer's GPUs over an epoch.
class Gauges {
 public:
  explicit Gauges(std::vector<Device> devices) : devices_(std::move(devices)) {}

  void read();
  bool has_read() const { return has_read_; }
  /// The mean load and the highest temperature, for the epoch's line. Empty if nothing is known.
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
