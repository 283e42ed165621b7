// Memory reports, out-of-memory messages and release_cache().
#include <tare/core/memory.h>

#include <array>
#include <ostream>

#include "base/fail.h"
#include "base/thread_state.h"
#include "device/arena.h"
#include "device/backend.h"
#include "device/limit.h"

namespace tare {
namespace {

std::string explain(const memory::Shortage& shortage) {
  const memory::Stats& stats = shortage.stats;
  std::string message = text("out of memory on {}: requested {}; ", shortage.device, shortage.request);
  message += shortage.is_of_budget
                 ? text("the budget is {}, with {} live", stats.limit.value_or(Bytes()), stats.live)
                 : text("the cap is {}, with {} live and {} cached",
                        stats.limit ? to_string(*stats.limit) : "not set", stats.live, stats.cached);
  message += list_owners("The request is for a whole step, whose largest parts are", shortage.request_parts);
  message += list_owners("The largest owners", shortage.owners);
  // No batch size helps while weights are being made or loaded.
  const char* first_remedy = this_thread.owner.kind == memory::Kind::parameter
                                 ? "The request is for weights, so use a smaller model"
                                 : "Use a smaller batch";
  if (shortage.is_of_budget)
    return text("{}\n{}, or raise the budget with its set_limit().", message, first_remedy);
  if (stats.limit) return text("{}\n{}, or raise the cap with memory::set_limit().", message, first_remedy);
  return text("{}\nThe device has no more to give. {}, or free other tensors.", message, first_remedy);
}

}  // namespace

OutOfMemory::OutOfMemory(memory::Shortage shortage)
    : Error(explain(shortage)), shortage_(std::make_shared<const memory::Shortage>(std::move(shortage))) {}

OutOfMemory::OutOfMemory(memory::Shortage shortage, const std::string& message)
    : Error(message), shortage_(std::make_shared<const memory::Shortage>(std::move(shortage))) {}

namespace memory {

// These functions avoid opening a GPU, because opening one uses memory.

Stats stats(Device device) {
  if (const Limit limit = limit_for(device); !is_open(device) && !std::holds_alternative<Fraction>(limit)) {
    const auto* cap = std::get_if<Bytes>(&limit);
    return {.limit = cap != nullptr ? std::optional(*cap) : std::nullopt};
  }
  Stats result = backend(device).allocator().stats();
  if (device.is_cpu()) result.data = data_allocator().stats().live;
  return result;
}

void reset_peak(Device device) {
  if (is_open(device)) backend(device).allocator().reset_peak();
}

std::vector<Owner> owners(Device device) {
  return is_open(device) ? backend(device).allocator().owners() : std::vector<Owner>();
}

std::ostream& operator<<(std::ostream& out, const std::vector<Owner>& owners) {
  return out << lines_for(owners, owners.size());
}

void release_cache() {
  Arena::release_idle();
  for (Backend* device : open_backends()) device->allocator().release_cache();
  data_allocator().release_cache();
}

void release_cache(Device device) {
  if (!is_open(device)) return;
  Arena::release_idle(device);
  backend(device).allocator().release_cache();
  if (device.is_cpu()) data_allocator().release_cache();
}

std::string to_string(Kind kind) {
  constexpr std::array names = {"tensors",         "parameters",  "gradients",
                                "optimizer state", "activations", "workspace",
                                "input",           "data",        "arena of compiled steps"};
  return names[static_cast<std::size_t>(kind)];
}

}  // namespace memory
}  // namespace tare
