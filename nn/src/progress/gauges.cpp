#include "progress/gauges.h"

#include "base/fail.h"
#include "base/log.h"

namespace tare::nn {

void Gauges::read() {
  has_read_ = true;
  for (const Device device : devices_) {
    const DeviceHealth health = device_health(device).value_or(DeviceHealth());
    loads_ += health.load.value_or(0);
    load_count_ += health.load ? 1 : 0;
    hottest_ = std::max(hottest_, health.celsius);
    if (health.throttling <= worst_) continue;
    worst_ = health.throttling;
    throttled_ = device;
  }
}

std::string Gauges::summary() const {
  std::string words;
  if (load_count_ > 0) words += text(" {:.0f}%", 100 * loads_ / load_count_);
  if (hottest_) words += text(" {:.0f} C", *hottest_);
  if (worst_ == Throttling::power_cap) words += " at its power cap";
  return words.empty() ? "" : "  GPU" + words;
}

void Gauges::warn_of_throttling() const {
  if (worst_ <= Throttling::power_cap) return;  // Most cards reach that under full load.
  write_log(LogLevel::warning,
            text("{} is throttling, {}", throttled_,
                 worst_ == Throttling::heat
                     ? "because it is too hot; check its cooling"
                     : "because its hardware requested a slowdown; check its power supply and cooling"));
}

}  // namespace tare::nn
