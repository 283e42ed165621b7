#include "training/optimizer_state.h"

#include <tare/ops/view.h>

#include "dispatch/mode.h"
#include "program/recorder.h"
#include "tensor/impl.h"

namespace tare::nn {
namespace {

Scoped<Mode> not_recorded() {
  return Scoped(current_mode(), current_mode() == Mode::record ? Mode::eager : current_mode());
}

Tensor scheduled(const Schedule& schedule, const Tensor& steps_done) {
  const NoGrad no_grad;
  const Tensor rate = schedule(steps_done.to(float64));
  if (!rate.defined()) fail<ValueError>("optimizer: the schedule gave an undefined tensor");
  if (rate.elements() != 1)
    fail<ShapeError>("optimizer: the schedule gave a rate of {}, expected one element", rate.shape());
  return reshape(rate, {}).to(float64).to(steps_done.device());
}

}  // namespace

const OptimizerState::Clock& OptimizerState::clock_on(Device device) {
  if (const auto found = std::ranges::find(clocks, device, &Clock::device); found != clocks.end())
    return *found;
  const auto once = not_recorded();
  const OwnerScope owner(memory::Kind::optimizer_state);
  return clocks.emplace_back(
      Clock{device, full({}, *constant_rate, {float64, device}),
            clocks.empty() ? zeros({}, {int64, device}) : clocks[0].steps_done.to(device)});
}

const OptimizerState::Slots& OptimizerState::slots_for(const Tensor& parameter) {
  const auto once = not_recorded();
  const OwnerScope owner(TensorImpl::of(parameter).storage->owner().layer, memory::Kind::optimizer_state);
  Slots& own = slots.try_emplace(&TensorImpl::of(parameter), Slots{parameter}).first->second;
  if (rule.kind == UpdateRule::Kind::adam && !own.updates_done.defined())
    own.updates_done = zeros({}, {int64, parameter.device()});
  while (std::ssize(own.tensors) < rule.slots())
    own.tensors.push_back(full(parameter.shape(), initial_slot_value, like(parameter)));
  return own;
}

void OptimizerState::set_rate(const LearningRate& rate) {
  const double number = rate.number.value_or(0);
  if (!(number >= 0 && std::isfinite(number)))
    fail<ValueError>("optimizer: got a learning_rate of {}, expected a finite number of at least 0", number);
  if (!rate.number && !rate.schedule) fail<ValueError>("optimizer: got an empty function as the schedule");

  constant_rate = std::make_shared<const double>(number);
  if (schedule == nullptr || *schedule || rate.schedule)
    schedule = std::make_shared<const Schedule>(rate.schedule);
  for (const Clock& clock : clocks) clock.constant_rate.fill(number);
}

Tensor OptimizerState::rate_on(Device device) {
  if (Recorder* recorder = Recorder::active()) recorder->depend_on(schedule);
  const Clock& clock = clock_on(device);
  return *schedule ? scheduled(*schedule, clock.steps_done) : clock.constant_rate;
}

double OptimizerState::current_rate() const {
  if (*schedule) {
    Recorder::refuse("reads a scheduled learning rate");
    return scheduled(*schedule, clocks.empty() ? zeros({}, {int64}) : clocks[0].steps_done).item<double>();
  }
  if (Recorder* recorder = Recorder::active()) recorder->depend_on(constant_rate);
  return *constant_rate;
}

}  // namespace tare::nn
