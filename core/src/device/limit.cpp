// Parses, stores and applies memory caps.
#include "device/limit.h"

#include <charconv>
#include <mutex>

#include "base/environment.h"
#include "device/arena.h"
#include "device/backend.h"
#include "device/headroom.h"

namespace tare {
namespace {

std::mutex limits_mutex;
/// The caps set for individual GPUs. They are kept here so that they survive shutdown().
std::array<std::optional<memory::Limit>, most_gpus> gpu_limits;

memory::Limit& common_limit() {
  static memory::Limit limit =
      environment("TARE_MEMORY_LIMIT", memory::parse_limit).value_or(memory::unlimited);
  return limit;
}

/// Returns the bytes in a unit. KB, MB and so on are decimal; KiB and a bare K are binary.
std::optional<double> bytes_in(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  double binary = 1;
  double decimal = 1;
  for (const char prefix : {'k', 'm', 'g', 't'}) {
    binary *= 1024;
    decimal *= 1000;
    if (unit[0] != prefix) continue;
    const std::string_view rest = unit.substr(1);
    if (rest == "b") return decimal;
    if (rest.empty() || rest == "i" || rest == "ib") return binary;
  }
  return std::nullopt;
}

std::string_view trimmed(std::string_view words) {
  constexpr std::string_view space = " \t\r\n";
  words.remove_prefix(std::min(words.find_first_not_of(space), words.size()));
  return words.substr(0, words.find_last_not_of(space) + 1);
}

}  // namespace

memory::Limit limit_for(Device device) {
  require_present(device);
  const std::lock_guard lock(limits_mutex);
  return device.is_cpu() ? common_limit() : gpu_limits[device.index].value_or(common_limit());
}

namespace memory {

Fraction::Fraction(double value) : value_(value) {
  if (!(value > 0 && value <= 1))
    fail<ValueError>("got a fraction of {}, expected above 0 and at most 1", value);
}

Limit parse_limit(std::string_view text) {
  const std::string lower = lower_case(text);
  const std::string_view words = trimmed(lower);
  if (words == "none") return unlimited;

  double number = 0;
  const auto [end, error] = std::from_chars(words.begin(), words.end(), number);
  if (error == std::errc() && number > 0) {
    const std::string_view unit = trimmed({end, words.end()});
    if (unit == "%") return Fraction(number / 100);
    if (unit.empty() && (number <= 1 || words.find('.') != std::string_view::npos)) return Fraction(number);
    if (const auto scale = bytes_in(unit); scale && number * *scale < 0x1p63) {
      return Bytes(static_cast<std::size_t>(number * *scale));
    }
  }
  fail<ValueError>("got the memory limit '{}', expected a size (512MiB, 1.5GB), a share (0.5, 50%) or none",
                   text);
}

void set_limit(const Limit& limit) {
  Arena::release_idle();
  const std::vector<Backend*> opened = open_backends();
  for (Backend* device : opened) device->allocator().check_limit(limit);
  for (Backend* device : opened) device->allocator().set_limit(limit);
  const std::lock_guard lock(limits_mutex);
  common_limit() = limit;
  gpu_limits = {};
  ++limits_changed();
}

void set_limit(Device device, const Limit& limit) {
  Arena::release_idle(device);
  backend(device).allocator().set_limit(limit);
  const std::lock_guard lock(limits_mutex);
  if (!device.is_cpu()) gpu_limits[device.index] = limit;
  ++limits_changed();
}

}  // namespace memory
}  // namespace tare
