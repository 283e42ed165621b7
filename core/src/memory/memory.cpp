// Reporting on memory, and giving it back.
#include <tare/core/memory.h>

#include <array>
#include <ostream>

#include "memory/arena.h"
#include "runtime/backend.h"
#include "runtime/fail.h"

namespace tare {
namespace {

std::string list(std::string_view title, const std::vector<memory::Owner>& owners) {
  constexpr std::size_t most_owners = 5;
  std::string lines = owners.empty() ? "" : text("\n{}:", title);
  for (std::size_t i = 0; i < std::min(owners.size(), most_owners); ++i) {
    lines += text("\n  {:>10}  {}", owners[i].bytes, owners[i].kind);
    if (!owners[i].layer.empty()) lines += text(" of {}", owners[i].layer);
  }
  return lines;
}

std::string explain(const memory::Shortage& shortage) {
  const memory::Stats& stats = shortage.stats;
  std::string message =
      text("out of memory on {}: requested {}; the cap is {}, with {} live and {} cached", shortage.device,
           shortage.request, stats.limit ? to_string(*stats.limit) : "not set", stats.live, stats.cached);
  message += list("The request is for a whole step, and above all for", shortage.request_parts);
  message += list("The largest owners", shortage.owners);
  return message + (stats.limit
                        ? "\nUse a smaller batch, or raise the cap with memory::set_limit()."
                        : "\nThe device has no more to give. Use a smaller batch, or free other tensors.");
}

}  // namespace

OutOfMemory::OutOfMemory(memory::Shortage shortage)
    : Error(explain(shortage)), shortage_(std::make_shared<const memory::Shortage>(std::move(shortage))) {}

std::string to_string(Bytes bytes) {
  if (bytes < 1_KiB) return text("{} B", bytes.count());
  constexpr std::array units = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double amount = static_cast<double>(bytes.count()) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1024; amount /= 1024) ++unit;
  return text("{:.1f} {}", amount, units[unit]);
}

std::ostream& operator<<(std::ostream& out, Bytes bytes) { return out << to_string(bytes); }

namespace memory {

Stats stats(Device device) {
  Stats result = backend(device).allocator().stats();
  if (device.is_cpu()) result.data = data_allocator().stats().live;
  return result;
}

void reset_peak(Device device) { backend(device).allocator().reset_peak(); }
std::vector<Owner> owners(Device device) { return backend(device).allocator().owners(); }

void release_cache() {
  Arena::release_idle();
  for (Backend* device : open_backends()) device->allocator().release_cache();
  data_allocator().release_cache();
}

void release_cache(Device device) {
  Arena::release_idle(device);
  backend(device).allocator().release_cache();
  if (device.is_cpu()) data_allocator().release_cache();
}

std::string to_string(Kind kind) {
  constexpr std::array names = {"tensors",         "parameters",  "gradients",
                                "optimizer state", "activations", "workspace",
                                "input",           "data",        "arena of recorded steps"};
  return names[static_cast<std::size_t>(kind)];
}

}  // namespace memory
}  // namespace tare
