// Pinned host memory for batches, from which a GPU can copy while a step is running.
#pragma once

#include <tare/core/device.h>

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace tare {

/// A pool of pinned blocks. Pinning is slow and unpinning waits for the device, so the pool keeps its blocks
/// until it is destroyed.
class PinnedPool : public std::enable_shared_from_this<PinnedPool> {
 public:
  /// When the pool pins new blocks. Pinning can deadlock with a collective that only some GPUs have launched.
  /// So with several GPUs it is deferred to catch_up(), which is called between steps.
  enum class Growth : bool { at_once, deferred };
  PinnedPool(Device gpu, Growth growth);
  ~PinnedPool();
  PinnedPool(const PinnedPool&) = delete;
  PinnedPool& operator=(const PinnedPool&) = delete;

  /// Returns a pinned block. Returns null if `bytes` is too small to be worth pinning, or no block is
  /// available.
  std::shared_ptr<std::byte> take(std::size_t bytes);
  /// Pins blocks for the requests that take() could not serve.
  void catch_up();

  /// Returns the pool whose blocks contain `address`, or null.
  TARE_BACK_END_API static std::shared_ptr<PinnedPool> holding(const void* address);
  /// Returns whether any pool needs this GPU to stay open.
  static bool any_uses(Device gpu);

  /// Returns the state that a GPU's back end keeps for copies from this pool, creating it with `make` on
  /// first use.
  TARE_BACK_END_API void* attachment(Device gpu, const std::function<std::shared_ptr<void>()>& make);

 private:
  Device gpu_;
  Growth growth_;
  // One global mutex guards these members for all pools.
  std::map<const std::byte*, std::pair<std::size_t, std::shared_ptr<std::byte>>> blocks_;
  std::multimap<std::size_t, std::byte*> free_;
  std::vector<std::size_t> missed_;
  std::size_t bytes_ = 0;
  std::map<int, std::shared_ptr<void>> attachments_;
};

}  // namespace tare
