// shutdown(), and the callbacks that release a GPU's resources before it is closed.
#include "device/shutdown.h"

#include <set>

#include "base/fail.h"
#include "device/backend.h"
#include "device/pinned.h"
#include "dispatch/registry.h"
#include "tensor/tracer.h"

namespace tare {
namespace {

struct Holders {
  std::recursive_mutex mutex;  // One callback may destroy other BeforeShutdown objects.
  std::set<BeforeShutdown*> all;
};

Holders& holders() {
  static auto* one = new Holders;
  return *one;
}

}  // namespace

BeforeShutdown::BeforeShutdown(std::function<bool(Device)> let_go) : let_go_(std::move(let_go)) {
  const std::lock_guard lock(holders().mutex);
  holders().all.insert(this);
}

BeforeShutdown::~BeforeShutdown() {
  const std::lock_guard lock(holders().mutex);
  holders().all.erase(this);
}

bool BeforeShutdown::let_go(Device gpu) {
  const std::lock_guard lock(holders().mutex);
  return std::ranges::all_of(std::set(holders().all), [&](BeforeShutdown* one) {
    return !holders().all.contains(one) || one->let_go_(gpu);
  });
}

void shutdown(Device device) {
  if (device.is_cpu())
    fail<ValueError>("shutdown: got {}, expected a GPU; memory::release_cache() empties the CPU's cache",
                     device);
  stop_tracing("shuts a GPU down");
  if (!is_open(device)) return;
  synchronize(device);
  if (!BeforeShutdown::let_go(device))
    fail<ValueError>("shutdown: a step or a replica is still running on {}", device);
  if (PinnedPool::any_uses(device))
    fail<ValueError>(
        "shutdown: a data set has batches pinned for {}; destroy the data set and its batches first", device);
  memory::release_cache(device);
  if (const Bytes live = memory::stats(device).live; live > Bytes()) {
    constexpr std::size_t most_listed = 20;
    fail<ValueError>(
        "shutdown: {} of tensors are still alive on {}; drop them, or release() them or their model, "
        "optimizer and trainer{}",
        live, device, list_owners("They are", memory::owners(device), most_listed));
  }
  forget_kernels(device);
  gpus().driver->close(take_backend(device));
}

}  // namespace tare
