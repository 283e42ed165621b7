#include "optimizers/optimizer_state.h"

#include <tare/ops/view.h>

#include "replica/context.h"
#include "tensor/impl.h"
#include "tensor/tracer.h"

namespace tare::nn {
namespace {

Scoped<Mode> not_recorded() {
  return Scoped(this_thread.mode, current_mode() == Mode::trace ? mode_for_once() : current_mode());
}

Tensor scheduled(const Schedule& schedule, const Tensor& steps_done) {
  const NoGrad no_grad;
  detail::note_call(schedule.target_type());
  const Tensor rate = schedule(steps_done.to(float64));
  if (!rate.defined()) fail<ValueError>("optimizer: the schedule returned an undefined tensor");
  if (rate.elements() != 1)
    fail<ShapeError>("optimizer: the schedule returned a rate of shape {}, expected one element",
                     rate.shape());
  return reshape(rate, {}).to(float64).to(steps_done.device());
}

}  // namespace

OptimizerState::Clock OptimizerState::clock_on(Device device) {
  const std::lock_guard lock(mutex);
  std::vector<Clock>& known = real_or_dry(clocks);
  if (std::ranges::count(known, device, &Clock::device) == 0) {
    const auto once = not_recorded();
    const OwnerScope owner(memory::Kind::optimizer_state);
    const bool on_replicas = this_replica() != nullptr;
    const OutsideReplicas for_all;
    const Device home = on_replicas ? default_device() : device;
    known.push_back({full({}, constant_rate, {float64, home}),
                     known.empty() ? zeros({}, {int64, home}) : known[0].steps_done.to(home).clone()});
  }
  const auto found = std::ranges::find(known, device, &Clock::device);
  if (found == known.end())
    fail<DeviceError>("optimizer: got a parameter on {}, which is not the replica's device", device);
  mirror_now(found->constant_rate);
  return *found;
}

std::vector<OptimizerState::Clock> OptimizerState::all_clocks() {
  const std::lock_guard lock(mutex);
  return real_or_dry(clocks);
}

void OptimizerState::discard_slots_from(std::size_t number) {
  const std::lock_guard lock(mutex);
  std::erase_if(slots, [&](const auto& entry) {
    const Slots& own = entry.second;
    if (own.number < number) return false;
    own.updates_done.release();
    std::ranges::for_each(own.tensors, &Tensor::release);
    if (own.spread != nullptr) own.spread->release();
    return true;
  });
}

void OptimizerState::release() {
  stop_tracing("releases an optimizer");
  const std::lock_guard lock(mutex);
  discard_slots_from(0);
  for (const auto& [table, own] : std::exchange(table_slots, {})) {
    own.updates_done.release();
    std::ranges::for_each(own.tables, &ShardedTable::release);
  }
  for (const Clock& clock : clocks) {
    clock.constant_rate.release();
    clock.steps_done.release();
  }
  policy.offloads = false;
  clocks.clear();
}

const OptimizerState::Slots& OptimizerState::slots_for(const Tensor& parameter, const Placement& placement) {
  const std::lock_guard lock(mutex);
  const auto once = not_recorded();
  const OwnerScope owner(TensorImpl::of(parameter).storage->owner().layer, memory::Kind::optimizer_state);
  Slots& own =
      real_or_dry(slots)
          .try_emplace(TensorImpl::identity(parameter), Slots{.parameter = parameter, .number = slots_made++})
          .first->second;
  {
    std::optional<OutsideReplicas> for_all;
    if (TensorImpl::of(parameter).mirror_number != 0) for_all.emplace();
    if (rule.kind == UpdateRule::Kind::adam && !own.updates_done.defined()) {
      own.updates_done = zeros({}, {int64, parameter.device()});
      if (this_thread.dry_run == nullptr)
        TensorImpl::of(parameter).storage->add_follower(TensorImpl::of(own.updates_done).storage);
    }
    if (!own.has_values() || own.placement() != placement) move_slots(own, placement);
  }
  mirror_now(own.updates_done);
  std::ranges::for_each(own.tensors, mirror_now);
  return own;
}

ShardedTable::Source OptimizerState::initial_slot_rows(const ShardedTable& table) const {
  return
      [value = initial_slot_value, width = table.shape()[1], dtype = table.dtype()](
          std::int64_t, std::int64_t count) { return full({count, width}, value, {dtype, Device::cpu()}); };
}

OptimizerState::TableSlots& OptimizerState::slots_for(const std::shared_ptr<ShardedTable>& table,
                                                      Device device) {
  const std::lock_guard lock(mutex);
  TableSlots& own = real_or_dry(table_slots)[table.get()];
  if (own.table == nullptr || (!own.tables.empty() && own.tables[0]->is_released())) own = {table};
  if (rule.kind == UpdateRule::Kind::adam && !own.updates_done.defined()) {
    const auto once = not_recorded();
    const OwnerScope owner(nullptr, memory::Kind::optimizer_state);
    const bool on_replicas = this_replica() != nullptr;
    const OutsideReplicas for_all;
    own.updates_done = zeros({}, {int64, on_replicas ? default_device() : device});
  }
  while (std::ssize(own.tables) < rule.slots()) {
    table->add_follower(own.tables.emplace_back(std::make_shared<ShardedTable>(
        table->shape(), table->dtype(), memory::Kind::optimizer_state, initial_slot_rows(*table))));
  }
  return own;
}

OptimizerState::Slots OptimizerState::own_slots(const Tensor& parameter) {
  const std::shared_ptr<ShardedTable> table = ShardedTable::of(parameter);
  if (table == nullptr) {
    const std::lock_guard lock(mutex);
    const StatePolicy& wanted = this_call.state_policy != nullptr ? *this_call.state_policy : policy;
    if (this_thread.dry_run == nullptr) policy = wanted;
    const bool is_replicas_own = this_replica() != nullptr && TensorImpl::of(parameter).mirror_number == 0;
    const bool may_spread = !is_replicas_own && !gradient_rows(parameter.grad()).defined();
    return slots_for(parameter,
                     may_spread ? placement_for(parameter, Holders::current(), wanted) : Placement());
  }
  const TableSlots& all = slots_for(table, parameter.device());
  Slots own{parameter, all.updates_done};
  mirror_now(own.updates_done);
  for (const auto& slot : all.tables)
    own.tensors.push_back(slot->own_part(TensorImpl::of(parameter).storage->owner().layer));
  return own;
}

void OptimizerState::set_rate(const LearningRate& rate) {
  const double number = rate.number.value_or(0);
  if (!(number >= 0 && std::isfinite(number)))
    fail<ValueError>("optimizer: got a learning_rate of {}, expected a finite number of at least 0", number);
  if (!rate.number && !rate.schedule) fail<ValueError>("optimizer: got an empty function as the schedule");

  const std::lock_guard lock(mutex);
  constant_rate = number;
  if (schedule || rate.schedule) ++schedule_changes;
  schedule = rate.schedule;
  for (const Clock& clock : clocks) clock.constant_rate.fill(number);
}

Tensor OptimizerState::rate_on(Device device) {
  const Clock clock = clock_on(device);
  const std::lock_guard lock(mutex);

  return schedule ? scheduled(schedule, clock.steps_done) : clock.constant_rate;
}

double OptimizerState::current_rate() {
  const std::lock_guard lock(mutex);
  if (schedule) {
    return scheduled(schedule, clocks.empty() ? zeros({}, {int64}) : clocks[0].steps_done).item<double>();
  }

  return constant_rate;
}

}  // namespace tare::nn
