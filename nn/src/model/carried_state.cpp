#include "model/carried_state.h"

#include <tare/ops/assemble.h>
#include <tare/ops/view.h>

#include "base/fail.h"
#include "model/pending.h"
#include "model/state.h"
#include "replica/collectives.h"
#include "replica/samples.h"
#include "tensor/tracer.h"

namespace tare::nn {
namespace {

/// Returns the rows of the state that belong to the samples of `x`.
Shard rows_for(const Tensor& x) {
  MicroBatches::refuse("a stateful layer keeps a state for the whole batch");
  const std::int64_t rows = x.shape()[0];
  if (this_replica() == nullptr) return {0, rows, rows};
  const Shard shard = Split::active()->shard();
  if (!is_from_shard(x) || shard.count != rows)
    fail<ValueError>(
        "on a replica, a stateful layer needs that replica's shard of a batch, but got another tensor, of "
        "shape {}",
        x.shape());
  return shard;
}

}  // namespace

Tensor CarriedState::read(const Tensor& x, const Shape& each, DType dtype) {
  if (ShapesOnly::active()) return zeros(join({x.shape()[0]}, each), {dtype, x.device()});
  const Shard rows = rows_for(x);
  const Shape shape = join({rows.total}, each);
  Tensor all;
  {
    const std::lock_guard lock(mutex_);
    const OutsideReplicas for_all;
    Tensor& kept = real_or_dry(value_);
    // A dry run may use another batch size, since it leaves the real state alone.
    if (!kept.defined() || (kept.shape() != shape && this_thread.dry_run != nullptr)) {
      const OwnerScope owner(memory::Kind::parameter);
      kept = eagerly([&] { return zeros(shape, {dtype}); });
    }
    if (kept.shape() != shape) {
      fail<ShapeError>(
          "got a batch size of {}, but the layer carries the state of {} sequences. Give fit(), evaluate() "
          "and predict() the same batch_size, and use drop_remainder if the last batch is short; or call the "
          "model's reset_state() before you change the batch size",
          rows.total, kept.shape()[0]);
    }
    all = kept;
  }
  if (this_call.pending_writes != nullptr) all = this_call.pending_writes->latest(all);
  const AxesIgnored axes_ignored;
  // The backward pass needs this state after the next one has been written, so return a copy.
  return slice(all, 0, {rows.first, rows.first + rows.count}).clone().to(x.device());
}

void CarriedState::write(const Tensor& x, const Tensor& next) {
  if (ShapesOnly::active()) return;
  const AxesIgnored axes_ignored;
  const auto [first, count, total] = rows_for(x);
  std::vector<Margin> of_others(next.rank());
  of_others[0] = {first, total - first - count};
  const Tensor target = get(), all = sum_over_replicas(pad(next.detach(), of_others)).to(target.device());
  if (this_call.pending_writes != nullptr) return this_call.pending_writes->add(target, all);
  PendingWrites alone;
  alone.add(target, all);
  alone.commit();
}

Tensor CarriedState::get() {
  const std::lock_guard lock(mutex_);
  return real_or_dry(value_);
}

void CarriedState::set(const Tensor& value) {
  const std::lock_guard lock(mutex_);
  value_ = value;
}

void Module::reset_state() const {
  if (this_replica() != nullptr)
    fail<ValueError>(
        "reset_state: a replica cannot reset the state; call it outside the replicas, for example from a "
        "callback");
  stop_tracing("resets the state of a layer");
  for_each_module(*state_,
                  [](const std::string& /*name*/, ModuleState& module) { module.set_carried_state({}); });
}

}  // namespace tare::nn
