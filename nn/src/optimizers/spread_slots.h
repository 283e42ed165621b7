// The optimizer's state for one parameter, unless that lies whole on the parameter's device. See
// Note [Sharded updates] and Note [Offloaded state].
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
  std::string folder = {};  ///< Without one, it is offloaded to pinned memory.
};

class SpreadSlots final : public Follower {
 public:
  /// Some of the elements of a slot, flat and on the host.
  using Source = std::function<Tensor(std::int64_t first, std::int64_t count)>;
  struct Part {
    Shard elements;
    std::vector<std::shared_ptr<Storage>> on_device = {};  ///< For each slot; or else the next two.
    std::shared_ptr<Offloader> offloader = {};
    std::vector<std::size_t> blocks = {};
  };

  /// Takes the memory for this process's parts, whose values are yet to be set. If it is offloaded, there is
  /// one of `offloaders` for each.
  SpreadSlots(const Placement& placement, const TensorSpec& parameter, int slots,
              std::span<const std::shared_ptr<Offloader>> offloaders);

  const Placement& placement() const { return placement_; }
  const std::vector<Part>& parts() const { return parts_; }
  /// The calling replica's.
  const Part& own_part() const { return parts_.at(this_local_rank()); }
  Tensors own_tensors() const;

  /// `source` is asked for a few MiB at a time: for this process's parts, or with `asks_for_all` for those of
  /// all.
  void load(int slot, const Source& source, bool asks_for_all = false) const;
  /// If the parts are on several ranks, all of those must ask.
  Tensor read(int slot, std::int64_t first, std::int64_t count) const;
  /// So many elements are convenient to move.
  static constexpr std::int64_t chunk = 1 << 20;

  void release() noexcept override;

 private:
  /// Those of `part` from its element `first` on.
  Tensor on_device(const Part& part, int slot, std::int64_t first, std::int64_t count) const;
  Tensor read_local(const Part& part, int slot, std::int64_t first, std::int64_t count) const;

  Placement placement_;
  std::int64_t elements_;
  DType dtype_;
  std::vector<Part> parts_;
};

}  // namespace tare::nn
