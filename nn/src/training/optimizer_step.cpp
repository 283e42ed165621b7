#include <fnmatch.h>

#include <unordered_set>

#include "autograd/scale.h"
#include "model/state.h"
#include "model/training_mode.h"
#include "replica/collectives.h"
#include "tensor/impl.h"
#include "training/gradients.h"
#include "training/optimizer_state.h"

namespace tare::nn {
namespace {

struct Member {
  Tensor parameter;
  std::size_t group;  ///< One past the last stands for none.
};

void require_updatable(const Tensor& parameter) {
  if (parameter.dtype() != float32 && parameter.dtype() != float64) {
    fail<TypeError>(
        "optimizer: got a {} parameter, which is too coarse for small updates; keep it in float32",
        parameter.dtype());
  }
  if (!parameter.is_contiguous())
    fail<ValueError>("optimizer: a parameter must be contiguous; clone() it first");
}

/// Those with a gradient, each once. Alike updates come together, since a recording batches neighbours.
std::vector<Member> to_update(const std::vector<Member>& all) {
  std::vector<Member> members;
  std::unordered_set<const TensorImpl*> seen;
  for (const Member& member : all) {
    if (!member.parameter.grad().defined() || !seen.insert(&TensorImpl::of(member.parameter)).second)
      continue;
    require_updatable(member.parameter);
    members.push_back(member);
  }
  if (members.empty())
    fail<GradientError>("optimizer: no parameter has a gradient; call backward() before step()");
  std::ranges::stable_sort(members, {}, &Member::group);
  return members;
}

UpdateRule rule_for(const OptimizerState& state, std::size_t group, const Tensor& gradient) {
  UpdateRule rule = state.rule;
  rule.is_sparse = gradient_rows(gradient).defined();
  rule.is_guarded = GradientScale::active != nullptr;
  if (group < state.groups.size()) {
    rule.rate_scale = state.groups[group].learning_rate_scale;
    rule.weight_decay = state.groups[group].weight_decay.value_or(rule.weight_decay);
  }
  return rule;
}

/// Under a loss scale, whether the step may be taken, for each clock's device. Otherwise nothing.
Tensors guards_for(const Tensors& parameters, const Tensors& gradients,
                   const std::vector<OptimizerState::Clock>& clocks) {
  if (GradientScale::active == nullptr) return {};
  const Tensor finite = all_finite(parameters, gradients);
  GradientScale::active->note(finite);
  Tensors guards;
  for (const OptimizerState::Clock& clock : clocks) guards.push_back(finite.to(clock.device()));
  return guards;
}

void take_step(OptimizerState& state, const std::vector<Member>& candidates) {
  const NoGrad no_grad;
  const std::vector<Member> members = to_update(candidates);
  warn_if_training_was_forgotten();

  // Whatever takes memory, or may fail, comes before the first write.
  Tensors parameters, rates;
  std::vector<OptimizerState::Slots> slots;
  for (const auto& [parameter, group] : members) {
    const bool same_device = !rates.empty() && rates.back().device() == parameter.device();
    rates.push_back(same_device ? rates.back() : state.rate_on(parameter.device()));
    slots.push_back(state.own_slots(parameters.emplace_back(parameter)));
  }
  const Tensors gradients = final_gradients(parameters);
  const Tensors factors = state.clipnorm ? separate_clip_factors(parameters, gradients, *state.clipnorm)
                          : state.global_clipnorm
                              ? global_clip_factors(parameters, gradients, *state.global_clipnorm)
                              : Tensors();

  const std::vector<OptimizerState::Clock> clocks = state.all_clocks();
  const Tensors guards = guards_for(parameters, gradients, clocks);
  const auto with_guard = [&](Tensors inputs) {
    if (!guards.empty()) inputs.push_back(*std::ranges::find(guards, inputs[0].device(), &Tensor::device));
    return inputs;
  };
  barrier();

  Tensors counters;
  for (std::size_t i = 0; i < members.size(); ++i) {
    const OptimizerState::Slots& own = slots[i];
    const UpdateRule rule = rule_for(state, members[i].group, gradients[i]);
    Tensors written{parameters[i]};
    written.insert(written.end(), own.tensors.begin(), own.tensors.end());
    Tensors inputs = written;
    inputs.insert(inputs.end(), {gradients[i], rates[i]});
    if (rule.kind == UpdateRule::Kind::adam) inputs.push_back(counters.emplace_back(own.updates_done));
    if (rule.is_scaled) inputs.push_back(factors[i]);
    if (rule.is_sparse) inputs.push_back(gradient_rows(gradients[i]));
    dispatch(Update(rule), with_guard(inputs), written);
    parameters[i].clear_grad();
  }
  for (const OptimizerState::Clock& clock : clocks) {
    const auto here =
        std::ranges::partition(counters, [&](const Tensor& x) { return x.device() != clock.device(); });
    Tensors there{clock.steps_done};
    there.insert(there.end(), here.begin(), here.end());
    counters.erase(here.begin(), here.end());
    dispatch(Increment(!guards.empty()), with_guard(there), there);
  }
}

}  // namespace

void Optimizer::step(const Tensors& parameters) const {
  if (!state_->groups.empty()) {
    fail<ValueError>("optimizer: the group '{}' needs names to match, which tensors lack; call step(model)",
                     state_->groups[0].pattern);
  }
  std::vector<Member> members;
  for (const Tensor& parameter : parameters) members.push_back({parameter, 0});
  take_step(*state_, members);
}

void Optimizer::step(const Module& model) const {
  const std::vector<ParameterGroup>& groups = state_->groups;
  const std::vector<NamedParameter> all = model.parameters();
  const auto matches = [](const ParameterGroup& group, const NamedParameter& named) {
    return fnmatch(group.pattern.c_str(), named.name.c_str(), 0) == 0;
  };
  for (const ParameterGroup& group : groups) {
    if (std::ranges::any_of(all, [&](const NamedParameter& named) { return matches(group, named); }))
      continue;
    fail<ValueError>("optimizer: the group '{}' matches no parameter of the model{}", group.pattern,
                     all.empty() ? "" : text(", whose names are like '{}'", all[0].name));
  }

  std::vector<Member> members;
  for (const NamedParameter& named : all) {
    const Tensor value = existing_value_or_part(named.parameter);
    if (!value.defined()) continue;
    const auto group =
        std::ranges::find_if(groups, [&](const ParameterGroup& g) { return matches(g, named); });
    members.push_back({value, static_cast<std::size_t>(group - groups.begin())});
  }
  take_step(*state_, members);
}

}  // namespace tare::nn
