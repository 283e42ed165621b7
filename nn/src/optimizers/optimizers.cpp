// Turns each optimizer's options into its update rule.
#include <tare/nn/optimizers.h>

#include "optimizers/optimizer_state.h"

namespace tare::nn {
namespace {

double checked(std::string_view name, double value, double below = INFINITY) {
  if (!(value >= 0 && value < below)) {
    fail<ValueError>("optimizer: got a {} of {}, expected at least 0 and below {}", name, value, below);
  }
  return value;
}

/// Raises an epsilon of 0 to the smallest float. Otherwise a weight with a zero gradient would become NaN.
double checked_epsilon(double epsilon) {
  return std::max<double>(checked("epsilon", epsilon), std::numeric_limits<float>::min());
}

void require_one_limit(std::initializer_list<std::pair<std::string_view, std::optional<double>>> limits) {
  std::string_view given;
  for (const auto& [name, limit] : limits) {
    if (!limit) continue;
    if (!(*limit > 0 && std::isfinite(*limit)))
      fail<ValueError>("optimizer: got a {} of {}, expected a finite number above 0", name, *limit);
    if (!given.empty())
      fail<ValueError>("optimizer: got both {} and {}, expected at most one clipping option", given, name);
    given = name;
  }
}

/// Adds the options that all optimizers have.
template <class Options>
std::shared_ptr<OptimizerState> state_for(const Options& options, UpdateRule rule,
                                          double initial_slot_value = 0) {
  require_one_limit({{"clipnorm", options.clipnorm},
                     {"global_clipnorm", options.global_clipnorm},
                     {"clipvalue", options.clipvalue}});
  for (const ParameterGroup& group : options.groups) {
    checked("learning_rate_scale", group.learning_rate_scale);
    checked("weight_decay", group.weight_decay.value_or(0));
  }
  rule.weight_decay = checked("weight_decay", options.weight_decay);
  rule.limit = options.clipvalue.value_or(INFINITY);
  rule.is_scaled = options.clipnorm || options.global_clipnorm;

  auto state = std::make_shared<OptimizerState>();
  state->rule = rule;
  state->initial_slot_value = initial_slot_value;
  state->clipnorm = options.clipnorm;
  state->global_clipnorm = options.global_clipnorm;
  state->groups = options.groups;
  state->set_rate(options.learning_rate);
  state->initial_rate = state->stated_rate();
  return state;
}

UpdateRule sgd_rule(const SGDOptions& options) {
  const UpdateRule::Kind with_velocity =
      options.nesterov ? UpdateRule::Kind::nesterov : UpdateRule::Kind::momentum;
  return {options.momentum == 0 ? UpdateRule::Kind::sgd : with_velocity,
          checked("momentum", options.momentum, 1)};
}

template <class Options>
UpdateRule adam_rule(const Options& options) {
  return {UpdateRule::Kind::adam, checked("beta_1", options.beta_1, 1), checked("beta_2", options.beta_2, 1),
          checked_epsilon(options.epsilon)};
}

UpdateRule rmsprop_rule(const RMSpropOptions& options) {
  const UpdateRule::Kind plain = options.centered ? UpdateRule::Kind::centered : UpdateRule::Kind::rmsprop;
  const UpdateRule::Kind with_velocity =
      options.centered ? UpdateRule::Kind::centered_momentum : UpdateRule::Kind::rmsprop_momentum;
  return {options.momentum == 0 ? plain : with_velocity, checked("momentum", options.momentum, 1),
          checked("rho", options.rho, 1), checked_epsilon(options.epsilon)};
}

}  // namespace

std::string_view OptimizerState::rule_name() const {
  switch (rule.kind) {
    case UpdateRule::Kind::sgd: return "SGD";
    case UpdateRule::Kind::momentum: return "SGD with momentum";
    case UpdateRule::Kind::nesterov: return "SGD with Nesterov momentum";
    case UpdateRule::Kind::adam: return "Adam";
    case UpdateRule::Kind::adagrad: return "Adagrad";
    case UpdateRule::Kind::rmsprop: return "RMSprop";
    case UpdateRule::Kind::rmsprop_momentum: return "RMSprop with momentum";
    case UpdateRule::Kind::centered: return "centered RMSprop";
    case UpdateRule::Kind::centered_momentum: break;
  }
  return "centered RMSprop with momentum";
}

Hyperparameters OptimizerState::hyperparameters() {
  const std::lock_guard lock(mutex);
  Hyperparameters all = {{"optimizer", std::string(rule_name())},
                         {"learning_rate", current_rate()},
                         {"scheduled", static_cast<bool>(schedule)},
                         {"weight_decay", rule.weight_decay}};
  const auto add_if_set = [&](const char* name, double value) {
    if (value != 0 && std::isfinite(value)) all.emplace(name, value);
  };
  add_if_set(rule.kind == UpdateRule::Kind::adam ? "beta_1" : "momentum", rule.beta_1);
  add_if_set(rule.kind == UpdateRule::Kind::adam ? "beta_2" : "rho", rule.beta_2);
  add_if_set("epsilon", rule.epsilon);
  add_if_set("clipvalue", rule.limit);
  add_if_set("clipnorm", clipnorm.value_or(0));
  add_if_set("global_clipnorm", global_clipnorm.value_or(0));
  return all;
}

void Optimizer::release() const { state_->release(); }

double Optimizer::learning_rate() const { return state_->current_rate(); }

void Optimizer::set_learning_rate(const LearningRate& rate) const { state_->set_rate(rate); }

SGD::SGD(const SGDOptions& options) : Optimizer(state_for(options, sgd_rule(options))) {}
Adam::Adam(const AdamOptions& options) : Optimizer(state_for(options, adam_rule(options))) {}
AdamW::AdamW(const AdamWOptions& options) : Optimizer(state_for(options, adam_rule(options))) {}
RMSprop::RMSprop(const RMSpropOptions& options) : Optimizer(state_for(options, rmsprop_rule(options))) {}
Adagrad::Adagrad(const AdagradOptions& options)
    : Optimizer(state_for(options,
                          {.kind = UpdateRule::Kind::adagrad, .epsilon = checked_epsilon(options.epsilon)},
                          checked("initial_accumulator_value", options.initial_accumulator_value))) {}

}  // namespace tare::nn
