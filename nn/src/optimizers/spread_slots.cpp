#include "optimizers/spread_slots.h"

#include <tare/ops/assemble.h>
#include <tare/ops/view.h>

#include "base/fail.h"
#include "replica/rank_tensors.h"
#include "tensor/impl.h"

namespace tare::nn {

SpreadSlots::SpreadSlots(const Placement& placement, const TensorSpec& parameter, int slots,
                         std::span<const std::shared_ptr<Offloader>> offloaders)
    : placement_(placement), elements_(parameter.shape.elements()), dtype_(parameter.dtype) {
  const Holders& holders = placement.holders;
  const OutsideReplicas on_any_device;
  for (int local = 0; local < std::ssize(holders.devices); ++local) {
    Part& part = parts_.emplace_back(Part{owned_part(elements_, holders.first + local, holders.parts)});
    if (placement.is_offloaded) part.offloader = offloaders[local];
    for (int slot = 0; slot < slots; ++slot) {
      if (placement.is_offloaded) {
        part.blocks.push_back(this_thread.dry_run != nullptr
                                  ? 0
                                  : part.offloader->add_block(part.elements.count * size_of(dtype_)));
      } else {
        part.on_device.push_back(
            TensorImpl::of(empty({part.elements.count}, {dtype_, holders.devices[local]})).storage);
      }
    }
  }
}

// A tensor that the calling thread makes is never mirrored.
Tensor SpreadSlots::on_device(const Part& part, int slot, std::int64_t first, std::int64_t count) const {
  return TensorImpl::make(part.on_device[slot], {dtype_, {count}, {1}, first});
}

Tensors SpreadSlots::own_tensors() const {
  const Part& part = own_part();
  Tensors all;
  while (all.size() < part.on_device.size())
    all.push_back(on_device(part, static_cast<int>(all.size()), 0, part.elements.count));
  return all;
}

void SpreadSlots::load(int slot, const Source& source, bool asks_for_all) const {
  const HostWork work;
  const Holders& holders = placement_.holders;
  const std::size_t each = size_of(dtype_);
  for (int owner = 0; owner < holders.parts; ++owner) {
    const int local = owner - holders.first;
    const Part* part = local >= 0 && local < std::ssize(parts_) ? &parts_[local] : nullptr;
    const Shard elements = owned_part(elements_, owner, holders.parts);
    for (std::int64_t done = 0; (part != nullptr || asks_for_all) && done < elements.count; done += chunk) {
      const std::int64_t count = std::min(chunk, elements.count - done);
      const Tensor values = source(elements.first + done, count).to(dtype_).contiguous();
      if (part == nullptr) continue;
      if (placement_.is_offloaded) {
        part->offloader->write({part->blocks[slot], done * each, count * each},
                               TensorImpl::of(values).data());
      } else {
        on_device(*part, slot, done, count).copy_from(values);
      }
    }
  }
}

Tensor SpreadSlots::read_local(const Part& part, int slot, std::int64_t first, std::int64_t count) const {
  if (!placement_.is_offloaded) return on_device(part, slot, first, count).to(Device::cpu());
  const std::size_t each = size_of(dtype_);
  const auto granule = static_cast<std::int64_t>(Offloader::granule / each);
  const std::int64_t from = first / granule * granule,
                     to = std::min((first + count + granule - 1) / granule * granule, part.elements.count);
  const Tensor around = empty({to - from}, {dtype_, Device::cpu()});
  part.offloader->read({part.blocks[slot], from * each, (to - from) * each}, TensorImpl::of(around).data());
  return slice(around, 0, {first - from, first - from + count});
}

Tensor SpreadSlots::read(int slot, std::int64_t first, std::int64_t count) const {
  const HostWork work;
  Tensors pieces{empty({0}, {dtype_, Device::cpu()})};
  for (const Part& part : parts_) {
    const Shard& own = part.elements;
    const std::int64_t from = std::max(first, own.first), to = std::min(first + count, own.first + own.count);
    if (from < to) pieces.push_back(read_local(part, slot, from - own.first, to - from));
  }
  if (placement_.holders.are_ranks())
    pieces = gather_tensors(Ranks::of_job(), "reading the sharded optimizer state", pieces.back());
  return concat(pieces);
}

void SpreadSlots::release() noexcept {
  for (const Part& part : std::exchange(parts_, {})) {
    for (const auto& block : part.on_device) block->release();
  }
}

}  // namespace tare::nn
