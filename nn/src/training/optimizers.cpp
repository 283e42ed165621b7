#include <tare/nn/optimizers.h>

#include <unordered_map>

#include "dispatch/mode.h"
#include "model/state.h"
#include "program/recorder.h"
#include "tensor/impl.h"
#include "update/op.h"

namespace tare::nn {
namespace {

double checked(std::string_view name, double value, double below) {
  if (!(value >= 0 && value < below)) {
    fail<ValueError>("optimizer: got a {} of {}, expected at least 0 and below {}", name, value, below);
  }
  return value;
}

UpdateRule rule_for(const SGDOptions& options) {
  using enum UpdateRule::Kind;
  return {options.momentum == 0 ? sgd
          : options.nesterov    ? nesterov
                                : momentum,
          checked("momentum", options.momentum, 1)};
}

UpdateRule rule_for(const AdamOptions& options) {
  return {UpdateRule::Kind::adam, checked("beta_1", options.beta_1, 1), checked("beta_2", options.beta_2, 1),
          checked("epsilon", options.epsilon, INFINITY)};
}

}  // namespace

struct Optimizer::State {
  /// What changes between steps lives on the device.
  struct Clock {
    Device device;
    Tensor learning_rate, steps_done;
  };
  struct Slots {
    Tensor parameter;  // Held, so that its address is not reused.
    Tensors tensors;
  };

  const Clock& clock_on(Device device) {
    if (const auto found = std::ranges::find(clocks, device, &Clock::device); found != clocks.end())
      return *found;
    return clocks.emplace_back(
        Clock{device, full({}, *learning_rate, {float64, device}), zeros({}, {int64, device})});
  }

  /// The inputs of a parameter's Update, allocating what does not exist yet.
  Tensors operands_for(const Tensor& parameter) {
    if (parameter.dtype() != float32 && parameter.dtype() != float64) {
      fail<TypeError>(
          "optimizer: got a {} parameter, which is too coarse for small updates; keep it in float32",
          parameter.dtype());
    }
    if (!parameter.is_contiguous())
      fail<ValueError>("optimizer: a parameter must be contiguous; clone() it first");
    const OwnerScope owner(TensorImpl::of(parameter).storage->owner().layer, memory::Kind::optimizer_state);
    const Tensor gradient = parameter.grad();
    const Scoped once(current_mode(), current_mode() == Mode::record ? Mode::eager : current_mode());
    const Clock& clock = clock_on(parameter.device());
    Slots& own = slots.try_emplace(&TensorImpl::of(parameter), Slots{parameter, {}}).first->second;
    while (std::ssize(own.tensors) < rule.slots())
      own.tensors.push_back(zeros(parameter.shape(), like(parameter)));

    Tensors operands{parameter, gradient, clock.learning_rate, clock.steps_done};
    operands.insert(operands.end(), own.tensors.begin(), own.tensors.end());
    return operands;
  }

  UpdateRule rule;
  std::shared_ptr<const double> learning_rate;  // Replaced to change it, which ends recordings that read it.
  std::vector<Clock> clocks;
  std::unordered_map<const TensorImpl*, Slots> slots;
};

Optimizer::Optimizer(const UpdateRule& rule, double learning_rate) : state_(std::make_shared<State>()) {
  state_->rule = rule;
  set_learning_rate(learning_rate);
}

void Optimizer::step(const Tensors& parameters) const {
  const NoGrad no_grad;
  std::vector<Tensors> updates;
  for (const Tensor& parameter : parameters) {
    if (parameter.grad().defined()) updates.push_back(state_->operands_for(parameter));
  }
  if (updates.empty())
    fail<GradientError>("optimizer: no parameter has a gradient; call backward() before step()");

  for (const Tensors& inputs : updates) {
    if (!inputs[0].grad().defined()) continue;  // It was listed twice.
    Tensors written{inputs[0]};
    written.insert(written.end(), inputs.end() - state_->rule.slots(), inputs.end());
    dispatch(Update(state_->rule), inputs, written);
    inputs[0].clear_grad();
  }
  for (const State::Clock& clock : state_->clocks)
    dispatch(Increment(), {clock.steps_done}, {clock.steps_done});
}

void Optimizer::step(const Module& model) const {
  Tensors values;
  for (const NamedParameter& named : model.parameters()) {
    if (named.parameter.is_built()) values.push_back(named.parameter.value());
  }
  step(values);
}

double Optimizer::learning_rate() const {
  if (Recorder* recorder = Recorder::active()) recorder->depend_on(state_->learning_rate);
  return *state_->learning_rate;
}

void Optimizer::set_learning_rate(double rate) const {
  Recorder::refuse("sets a learning rate");
  state_->learning_rate = std::make_shared<const double>(checked("learning_rate", rate, INFINITY));
  for (const State::Clock& clock : state_->clocks) clock.learning_rate.fill(rate);
}

SGD::SGD(const SGDOptions& options) : Optimizer(rule_for(options), options.learning_rate) {}
Adam::Adam(const AdamOptions& options) : Optimizer(rule_for(options), options.learning_rate) {}

}  // namespace tare::nn
