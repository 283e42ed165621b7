// Pinned host memory for batches, from which a GPU copies beside a running step.
#pragma once

#include <tare/core/device.h>

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace tare {

/// Pinning is slow and unpinning waits for the device, so it keeps its blocks until the last user has gone.
class PinnedPool : public std::enable_shared_from_this<PinnedPool> {
 public:
  /// Pinning may deadlock against a collective that only some GPUs have launched. So with several, it pins
  /// only in catch_up(), which is for between steps.
  enum class Growth : bool { at_once, deferred };
  PinnedPool(Device gpu, Growth growth);
  ~PinnedPool();
  PinnedPool(const PinnedPool&) = delete;
  PinnedPool& operator=(const PinnedPool&) = delete;

  /// Null if that is too little to be worth it, or there is no more.
  std::shared_ptr<std::byte> take(std::size_t bytes);
  /// Pins the blocks that take() has missed.
  void catch_up();

  /// The pool that `address` lies in, or null.
  TARE_BACK_END_API static std::shared_ptr<PinnedPool> holding(const void* address);
  /// Whether any pool needs this GPU to stay open.
  static bool any_uses(Device gpu);

  /// What a GPU's back end keeps for copies from this pool, made on first use.
  TARE_BACK_END_API void* attachment(Device gpu, const std::function<std::shared_ptr<void>()>& make);

 private:
  Device gpu_;
  Growth growth_;
  // One mutex guards these for all pools.
  std::map<const std::byte*, std::pair<std::size_t, std::shared_ptr<std::byte>>> blocks_;
  std::multimap<std::size_t, std::byte*> free_;
  std::vector<std::size_t> missed_;
  std::size_t bytes_ = 0;
  std::map<int, std::shared_ptr<void>> attachments_;
};

}  // namespace tare
