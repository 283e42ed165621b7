// A block on each device in which compiled programs keep their intermediates. It holds nothing between runs,
// so like a cache it is given up when memory is short or is asked for.
#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "device/storage.h"

namespace tare {

class Arena {
 public:
  Arena();
  ~Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  /// Keeps the blocks where they are for a scope. There is one at a time.
  class Use {
   public:
    explicit Use(Arena& arena);
    ~Use();
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;

    /// The device's block, which is replaced if it is too small.
    const std::shared_ptr<Storage>& reserve(Device device, std::size_t bytes) const;
    /// The same for pinned host memory that a GPU moves activations to.
    std::byte* reserve_pinned(Device gpu, std::size_t bytes) const;
    /// Changes whenever a block is replaced.
    std::uint64_t generation() const { return arena_.generation_; }

   private:
    Arena& arena_;
  };

  /// Unless it is in use. False if there was nothing to give up.
  bool release(std::optional<Device> device = {});
  /// The same for every arena.
  static bool release_idle(std::optional<Device> device = {});

 private:
  struct Pinned {
    Device gpu;
    std::size_t bytes = 0;
    std::shared_ptr<std::byte> memory;
  };

  std::mutex mutex_;
  bool in_use_ = false;  // While it is set, the rest belongs to the user.
  std::vector<std::shared_ptr<Storage>> blocks_;
  Pinned pinned_;
  std::uint64_t generation_ = 0;
};

}  // namespace tare
