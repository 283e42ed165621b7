// An arena is one block of memory per device, in which compiled programs keep their intermediates. Its
// contents do not matter between runs, so it is released like a cache, on request or when memory is short.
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

  /// Prevents the blocks from being released until the end of the scope. An arena has one Use at a time.
  class Use {
   public:
    explicit Use(Arena& arena);
    ~Use();
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;

    /// Returns the device's block, after replacing it if it is smaller than `bytes`.
    const std::shared_ptr<Storage>& reserve(Device device, std::size_t bytes) const;
    /// Like reserve(), for the pinned host memory to which a GPU offloads activations.
    std::byte* reserve_pinned(Device gpu, std::size_t bytes) const;
    /// Returns a counter that changes whenever a block is replaced.
    std::uint64_t generation() const { return arena_.generation_; }

   private:
    Arena& arena_;
  };

  /// Frees the blocks, unless the arena is in use. Returns whether any block was freed.
  bool release(std::optional<Device> device = {});
  /// Calls release() on every arena. Returns whether any block was freed.
  static bool release_idle(std::optional<Device> device = {});

 private:
  struct Pinned {
    Device gpu;
    std::size_t bytes = 0;
    std::shared_ptr<std::byte> memory;
  };

  std::mutex mutex_;
  bool in_use_ = false;  // While this is set, only the Use may touch the members below.
  std::vector<std::shared_ptr<Storage>> blocks_;
  Pinned pinned_;
  std::uint64_t generation_ = 0;
};

}  // namespace tare
