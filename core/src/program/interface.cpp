#include "program/interface.h"

#include <tare/core/runtime.h>

#include <algorithm>

#include "dispatch/mode.h"
#include "replica/context.h"
#include "replica/samples.h"

namespace tare {
namespace {

std::atomic<std::uint64_t> epoch_now = 0;

bool fits(const Program& program, const Port& port, const Tensor& x) {
  if (port.buffer < 0 || !x.defined()) return port.buffer < 0 && !x.defined();
  const TensorImpl& impl = TensorImpl::of(x);
  for (std::size_t i = 0; i < port.companions.size(); ++i) {
    if (!fits(program, port.companions[i], impl.*TensorImpl::companions[i])) return false;
  }
  return impl.spec.dtype == port.spec.dtype && impl.spec.shape == port.spec.shape &&
         impl.spec.strides == port.spec.strides && argument_spec(impl.spec).offset == port.spec.offset &&
         x.device() == program.buffers[port.buffer].device && impl.squashed_by == port.squashed_by &&
         is_from_shard(x) == port.is_from_shard && sample_axis(x) == port.samples;
}

}  // namespace

Context Context::current(int variant) {
  return {variant,
          grad_enabled(),
          training_enabled(),
          current_precision(),
          default_device(),
          thread_count(),
          this_replica != nullptr ? this_replica->shard : Shard(),
          current_economy()};
}

std::atomic<std::uint64_t>& recordings_started() {
  static std::atomic<std::uint64_t> count = 0;
  return count;
}

void invalidate_recordings() { ++epoch_now; }
std::uint64_t recording_epoch() { return epoch_now; }

TensorSpec argument_spec(const TensorSpec& spec) {
  std::int64_t behind = 0;  // How far negative strides reach before the first element.
  for (int axis = 0; axis < spec.shape.rank(); ++axis) {
    behind -= std::min<std::int64_t>(spec.strides[axis], 0) * std::max<std::int64_t>(spec.shape[axis] - 1, 0);
  }
  const auto aligned = static_cast<std::int64_t>(16 / size_of(spec.dtype));
  return {spec.dtype, spec.shape, spec.strides, behind + (spec.offset - behind) % aligned};
}

bool must_be_itself(const Tensor& argument) {
  if (!argument.defined()) return false;
  const TensorImpl& impl = TensorImpl::of(argument);
  return impl.is_variable || impl.grad.defined() || (impl.node != nullptr && grad_enabled());
}

bool Interface::accepts(const Program& program, const Context& now, std::span<const Tensor> given) const {
  const auto matches = [&](const Argument& expected, const Tensor& x) {
    if (expected.itself) return x.defined() && expected.itself->lock() == TensorImpl::pointer(x);
    return !must_be_itself(x) && fits(program, expected.port, x);
  };
  const auto is_unchanged = [&](const Watched& w) {
    const auto impl = w.tensor.lock();
    return impl != nullptr && impl->node == nullptr && impl->is_variable == w.was_variable &&
           (!w.grad_before || fits(program, *w.grad_before, impl->grad));
  };
  return now == context && std::ranges::equal(arguments, given, matches) && !is_stale() &&
         std::ranges::all_of(watched, is_unchanged) &&
         (!draws || draws->first.seed == take_process_draws(0).seed);
}

bool Interface::is_stale() const {
  return epoch != recording_epoch() ||
         std::ranges::any_of(dependencies, &std::weak_ptr<const void>::expired) ||
         std::ranges::any_of(watched, [](const Watched& w) { return w.tensor.expired(); });
}

}  // namespace tare
