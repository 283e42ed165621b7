// Decides where the optimizer state is kept, and moves it there.
#include <tare/ops/view.h>

#include "optimizers/optimizer_state.h"
#include "replica/rank_tensors.h"
#include "tensor/impl.h"

namespace tare::nn {
namespace {

using Slots = OptimizerState::Slots;

std::vector<std::shared_ptr<Storage>> blocks_of(const Slots& slots) {
  std::vector<std::shared_ptr<Storage>> all;
  for (const Tensor& slot : slots.tensors) all.push_back(TensorImpl::of(slot).storage);
  if (slots.spread == nullptr) return all;
  for (const SpreadSlots::Part& part : slots.spread->parts())
    all.insert(all.end(), part.on_device.begin(), part.on_device.end());
  return all;
}

/// Copies the slots' values. When unsharded state is first sharded over ranks, all use the values of rank 0,
/// as they do for weights.
void copy_values(const Slots& from, const Slots& to, int slots, double initial_value) {
  const HostWork work;
  const DType dtype = to.parameter.dtype();
  const bool is_on_ranks = from.placement().holders.are_ranks();
  const bool takes_chiefs =
      slots > 0 && to.placement().holders.are_ranks() && !is_on_ranks &&
      Ranks::of_job().from_chief("the sharding of optimizer state", int{from.has_values()}) != 0;
  for (int slot = 0; slot < slots; ++slot) {
    const auto source = [&](std::int64_t first, std::int64_t count) {
      Tensor values = from.has_values() ? from.read(slot, first, count)
                                        : full({count}, initial_value, {dtype, Device::cpu()});
      if (takes_chiefs)
        take_chiefs(Ranks::of_job(), "the sharding of optimizer state", values = values.clone());
      return values;
    };
    if (to.spread != nullptr) {
      to.spread->load(slot, source, is_on_ranks || takes_chiefs);
      continue;
    }
    const Tensor flat = flatten(to.tensors[slot]);
    if (!from.has_values()) flat.fill(initial_value);
    for (std::int64_t first = 0; from.has_values() && first < flat.elements(); first += SpreadSlots::chunk) {
      const std::int64_t count = std::min(SpreadSlots::chunk, flat.elements() - first);
      slice(flat, 0, {first, first + count}).copy_from(source(first, count));
    }
  }
}

}  // namespace

Tensor Slots::read(int slot, std::int64_t first, std::int64_t count) const {
  if (spread != nullptr) return spread->read(slot, first, count);
  return slice(flatten(tensors[slot]), 0, {first, first + count}).to(Device::cpu());
}

Placement OptimizerState::placement_for(const Tensor& parameter, const Holders& holders,
                                        const StatePolicy& wanted) const {
  if (!is_worth_sharding(parameter.elements(), holders.parts) || (holders.parts > 1 && !wanted.shards))
    return {};
  const bool is_at_home = holders.parts > 1 || parameter.device() == holders.devices[0];
  const bool offloads = wanted.offloads && rule.slots() > 0 && is_at_home &&
                        !(holders.devices[0].is_cpu() && wanted.folder.empty());
  return holders.parts > 1 || offloads ? Placement{holders, offloads, offloads ? wanted.folder : ""}
                                       : Placement();
}

std::vector<std::shared_ptr<Offloader>> OptimizerState::offloaders_for(const Placement& placement) {
  std::vector<std::shared_ptr<Offloader>> all;
  if (!placement.is_offloaded) return all;
  std::vector<Offloaders>& known = real_or_dry(offloaders_);
  std::erase_if(known, [](const Offloaders& some) { return some.each[0].expired(); });
  if (const auto found = std::ranges::find(known, placement, &Offloaders::placement); found != known.end())
    return {found->each.begin(), found->each.end()};
  for (const Device device : placement.holders.devices)
    all.push_back(Offloader::make(device, placement.folder));
  known.push_back({placement, {all.begin(), all.end()}});
  return all;
}

std::vector<std::shared_ptr<Offloader>> OptimizerState::offloaders() {
  const std::lock_guard lock(mutex);
  std::vector<std::shared_ptr<Offloader>> all;
  for (const Offloaders& some : offloaders_) {
    for (const std::weak_ptr<Offloader>& each : some.each) {
      if (auto alive = each.lock()) all.push_back(std::move(alive));
    }
  }
  return all;
}

bool OptimizerState::is_spoiled() { return std::ranges::any_of(offloaders(), &Offloader::is_spoiled); }

// State moves one parameter at a time, and the old copy is freed only once the new one is complete.
void OptimizerState::move_slots(Slots& own, const Placement& placement) {
  const Tensor& parameter = own.parameter;
  Slots moved{.parameter = parameter, .updates_done = own.updates_done, .number = own.number};
  if (placement.is_plain()) {
    while (std::ssize(moved.tensors) < rule.slots())
      moved.tensors.push_back(empty(parameter.shape(), like(parameter)));
  } else {
    moved.spread =
        std::make_shared<SpreadSlots>(placement, spec_of(parameter), rule.slots(), offloaders_for(placement));
  }
  const std::vector<std::shared_ptr<Storage>> old = blocks_of(own);
  if (DryRun* dry_run = this_thread.dry_run) {
    dry_run->replaced.insert(old.begin(), old.end());
  } else if (current_mode() == Mode::eager) {
    Storage& weights = *TensorImpl::of(parameter).storage;
    if (moved.spread != nullptr) weights.add_follower(moved.spread);
    for (const Tensor& slot : moved.tensors) weights.add_follower(TensorImpl::of(slot).storage);
    copy_values(own, moved, rule.slots(), initial_slot_value);
    for (const auto& block : old) block->release();
  }
  own = std::move(moved);
}

void OptimizerState::adopt_policy(const StatePolicy& wanted, const Holders& holders) {
  const std::lock_guard lock(mutex);
  // All ranks must move their state in the same order.
  std::vector<const Slots*> all;
  for (const auto& [identity, own] : slots) {
    if (own.has_values() && !TensorImpl::of(own.parameter).storage->is_released()) all.push_back(&own);
  }
  std::ranges::sort(all, {}, &Slots::number);
  policy = wanted;
  for (const Slots* own : all) slots_for(own->parameter, placement_for(own->parameter, holders, wanted));
}

}  // namespace tare::nn
