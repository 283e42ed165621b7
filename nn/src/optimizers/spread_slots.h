// One parameter's optimizer state when it is sharded or offloaded. See Note [Sharded updates] and Note
// [Offloaded state].
#pragma once

#include "device/storage.h"
#include "optimizers/offloader.h"
#include "replica/holders.h"

namespace tare::nn {

struct Placement {
  friend bool operator==(const Placement&, const Placement&) = default;
  bool is_plain() const { return holders.parts <= 1 && !is_offloaded; }

  Holders holders = {};
  bool is_offloaded = false;
  std::string folder = {};  ///< If empty, offloading uses pinned memory.
};

class SpreadSlots final : public Follower {
 public:
  /// Returns some elements of a slot, flat and on the host.
  using Source = std::function<Tensor(std::int64_t first, std::int64_t count)>;
  struct Part {
    Shard elements;
    std::vector<std::shared_ptr<Storage>> on_device = {};  ///< One for each slot, unless it is offloaded.
    std::shared_ptr<Offloader> offloader = {};
    std::vector<std::size_t> blocks = {};
  };

  /// Allocates this process's parts without initialising them. If the state is offloaded, `offloaders` has
  /// one offloader for each part.
  SpreadSlots(const Placement& placement, const TensorSpec& parameter, int slots,
              std::span<const std::shared_ptr<Offloader>> offloaders);

  const Placement& placement() const { return placement_; }
  const std::vector<Part>& parts() const { return parts_; }
  /// Returns the calling replica's part.
  const Part& own_part() const { return parts_.at(this_local_rank()); }
  Tensors own_tensors() const;

  /// Fills a slot from `source`, a few MiB at a time. It requests only this process's parts, unless
  /// `asks_for_all` is set.
  void load(int slot, const Source& source, bool asks_for_all = false) const;
  /// Returns some elements of a slot, on the host. If the parts are on several ranks, every rank must call
  /// this.
  Tensor read(int slot, std::int64_t first, std::int64_t count) const;
  /// A convenient number of elements to copy at once.
  static constexpr std::int64_t chunk = 1 << 20;

  void release() noexcept override;

 private:
  /// Returns a view of `count` elements of `part`, starting at its element `first`.
  Tensor on_device(const Part& part, int slot, std::int64_t first, std::int64_t count) const;
  Tensor read_local(const Part& part, int slot, std::int64_t first, std::int64_t count) const;

  Placement placement_;
  std::int64_t elements_;
  DType dtype_;
  std::vector<Part> parts_;
};

}  // namespace tare::nn
