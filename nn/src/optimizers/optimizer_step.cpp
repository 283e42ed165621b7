// Optimizer::step(): checking and clipping the gradients, and dispatching the updates.
#include <unordered_set>

#include "autograd/node.h"
#include "autograd/scale.h"
#include "model/finite.h"
#include "model/names.h"
#include "model/omissions.h"
#include "model/state.h"
#include "optimizers/gradients.h"
#include "optimizers/offloaded_updates.h"
#include "optimizers/optimizer_state.h"
#include "optimizers/weight_gathering.h"
#include "replica/collectives.h"
#include "replica/context.h"
#include "replica/whole_batch.h"
#include "tensor/dry_run.h"
#include "tensor/impl.h"

namespace tare::nn {
namespace {

struct Member {
  Tensor parameter;
  std::size_t group;  ///< The number of groups means no group.
  std::string name;   ///< For errors.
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

/// Returns the members that have a gradient, each once. They are sorted by group, because the compiler
/// batches adjacent updates that are alike.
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
  rule.is_guarded = this_thread.gradient_scale != nullptr;
  if (group < state.groups.size()) {
    rule.rate_scale = state.groups[group].learning_rate_scale;
    rule.weight_decay = state.groups[group].weight_decay.value_or(rule.weight_decay);
  }
  return rule;
}

/// With loss scaling, returns a flag on each clock's device that says whether the update may be applied.
/// Otherwise returns nothing.
Tensors guards_for(const Tensors& parameters, const Tensors& gradients,
                   const std::vector<OptimizerState::Clock>& clocks) {
  if (this_thread.gradient_scale == nullptr) return {};
  const Tensor finite = all_finite(parameters, gradients);
  this_thread.gradient_scale->note(finite);
  Tensors guards;
  for (const OptimizerState::Clock& clock : clocks) guards.push_back(finite.to(clock.device()));
  return guards;
}

/// Checks that the gradients are finite. Without clipping their squares must be finite too, since an overflow
/// would corrupt the state of most rules.
void check_gradients(const OptimizerState& state, const std::vector<Member>& members,
                     const Tensors& gradients, const Tensors& rates) {
  if (!this_call.checks_finite) return;
  FiniteCheck check;
  if (state.schedule) check.add("the schedule's learning rate", rates[0]);
  // Under a loss scale, an overflow only skips the step.
  for (std::size_t i = 0; i < members.size() && this_thread.gradient_scale == nullptr; ++i)
    check.add("the gradient of " + members[i].name, gradients[i]);
  check.run(!state.rule.is_scaled && state.rule.limit == INFINITY);
}

std::vector<OffloadedUpdates::Update> in_order_of_completion(std::vector<OffloadedUpdates::Update> updates) {
  if (updates.empty()) return updates;
  std::unordered_map<const Storage*, std::size_t> places;
  for (std::size_t place = 0; const std::weak_ptr<TensorImpl>& variable : BackwardLog::own().variables) {
    if (const auto alive = variable.lock()) places[alive->storage.get()] = ++place;
  }
  std::ranges::stable_sort(
      updates, {}, [&](const auto& each) { return places[TensorImpl::of(each.weights).storage.get()]; });
  return updates;
}

void update(OptimizerState& state, const std::vector<Member>& members) {
  // Everything that allocates or may fail comes before the first write.
  Tensors parameters, rates;
  std::vector<OptimizerState::Slots> slots;
  for (const auto& [parameter, group, name] : members) {
    const bool same_device = !rates.empty() && rates.back().device() == parameter.device();
    rates.push_back(same_device ? rates.back() : state.rate_on(parameter.device()));
    slots.push_back(state.own_slots(parameters.emplace_back(parameter)));
  }
  const Tensors gradients = final_gradients(parameters);
  check_gradients(state, members, gradients, rates);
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

  Tensors counters, sharded;
  std::vector<std::function<void()>> on_device;
  std::vector<OffloadedUpdates::Update> offloaded;
  for (std::size_t i = 0; i < members.size(); ++i) {
    const OptimizerState::Slots& own = slots[i];
    const UpdateRule rule = rule_for(state, members[i].group, gradients[i]);
    Tensors others{rates[i]};
    if (rule.kind == UpdateRule::Kind::adam) others.push_back(counters.emplace_back(own.updates_done));
    if (rule.is_scaled) others.push_back(factors[i]);
    if (rule.is_sparse) others.push_back(gradient_rows(gradients[i]));
    const auto apply = [op = Update(rule, members[i].name), others = with_guard(others),
                        is_part = own.spread != nullptr](const Tensor& weights, const Tensors& of_weights,
                                                         const Tensor& gradient) {
      Tensors written{weights};
      written.insert(written.end(), of_weights.begin(), of_weights.end());
      Tensors inputs = written;
      inputs.push_back(gradient);
      inputs.insert(inputs.end(), others.begin(), others.end());
      std::optional<Scoped<bool>> in_parts;
      if (this_replica() != nullptr) in_parts.emplace(this_replica()->writes_own_parts, is_part);
      dispatch(op, inputs, written);
    };
    if (own.spread == nullptr) {
      on_device.emplace_back(std::bind_front(apply, parameters[i], own.tensors, gradients[i]));
      continue;
    }
    if (this_replica() != nullptr) sharded.push_back(parameters[i]);
    const Tensor weights = owned_part_of(parameters[i]);
    const Tensor gradient =
        is_a_part(parameters[i], gradients[i]) ? gradients[i] : owned_part_of(gradients[i]);
    if (own.spread->placement().is_offloaded) {
      offloaded.push_back({weights, gradient, own.spread.get(), apply});
    } else {
      on_device.emplace_back(std::bind_front(apply, weights, own.spread->own_tensors(), gradient));
    }
  }
  const OffloadedUpdates piece_by_piece(in_order_of_completion(std::move(offloaded)));
  const WeightGathering gathering(sharded);
  barrier();

  for (const auto& one : on_device) one();
  piece_by_piece.run();
  for (const Tensor& parameter : parameters) parameter.clear_grad();
  for (const OptimizerState::Clock& clock : clocks) {
    const auto here =
        std::ranges::partition(counters, [&](const Tensor& x) { return x.device() != clock.device(); });
    Tensors there{clock.steps_done};
    there.insert(there.end(), here.begin(), here.end());
    counters.erase(here.begin(), here.end());
    dispatch(Increment(!guards.empty()), with_guard(there), there);
  }
  gathering.run();
}

/// Frees the state that a failed step created for the `fresh` parameters. Replicas share their state, so they
/// keep it.
void drop_state(OptimizerState& state, const Tensors& fresh, bool had_clock) {
  const std::lock_guard lock(state.mutex);
  for (const Tensor& parameter : fresh) state.slots.erase(TensorImpl::identity(parameter));
  if (!had_clock) state.clocks.clear();
}

void take_step(OptimizerState& state, const std::vector<Member>& candidates, const Module* model) {
  const NoGrad no_grad;
  if (WholeBatch* whole = active_comparison()) whole->compare("an optimizer's step", 0);
  const NotCompared not_compared;  // A first step makes the state.
  const std::vector<Member> members = to_update(candidates);
  const TrainerStep* trainer = this_call.trainer_step;
  if (trainer != nullptr) trainer->note_step(state);
  if (model != nullptr && (trainer == nullptr || !trainer->has_penalties)) require_penalties(*model);
  {
    const std::lock_guard lock(state.mutex);
    state.unused.reset();
  }
  // A step on an input or a temperature does not train the layers that ran before it, so they are not
  // checked.
  const auto is_weight = [](const Member& member) {
    return TensorImpl::of(member.parameter).storage->owner().kind == memory::Kind::parameter;
  };
  if (model != nullptr || std::ranges::any_of(members, is_weight)) require_no_omissions(model);
  BackwardLog::own().sequence_at_last_update = next_node_sequence();

  Tensors fresh;
  const bool had_clock = !state.all_clocks().empty();
  if (this_replica() == nullptr && this_thread.dry_run == nullptr) {
    const std::lock_guard lock(state.mutex);
    for (const Member& member : members) {
      if (!state.slots.contains(TensorImpl::identity(member.parameter))) fresh.push_back(member.parameter);
    }
  }
  try {
    update(state, members);
  } catch (const OutOfMemory&) {
    if (!fresh.empty()) drop_state(state, fresh, had_clock);
    throw;
  } catch (const NonFiniteError&) {  // The next backward pass would add to the bad gradients.
    for (const Member& member : members) member.parameter.clear_grad();
    throw;
  }
}

}  // namespace

void Optimizer::step(const Tensors& parameters) const {
  if (!state_->groups.empty()) {
    fail<ValueError>(
        "optimizer: the group '{}' selects parameters by name, but plain tensors have no names; call "
        "step(model)",
        state_->groups[0].pattern);
  }
  std::vector<Member> members;
  for (const Tensor& parameter : parameters)
    members.push_back({parameter, 0, text("tensor {}", members.size())});
  take_step(*state_, members, nullptr);
}

void Optimizer::step(const Module& model) const {
  const std::vector<ParameterGroup>& groups = state_->groups;
  const std::vector<NamedParameter> all = model.parameters();
  std::vector<Member> members;
  std::vector<bool> is_used(groups.size() + 1);
  for (const NamedParameter& named : all) {
    const auto takes_it = [&](const ParameterGroup& group) { return matches(group.pattern, named.name); };
    const auto group = static_cast<std::size_t>(std::ranges::find_if(groups, takes_it) - groups.begin());
    is_used[group] = true;
    const Tensor value = existing_value_or_part(named.parameter);
    if (value.defined()) members.push_back({value, group, "'" + named.name + "'"});
  }
  for (std::size_t group = 0; group < groups.size(); ++group) {
    if (is_used[group]) continue;
    fail<ValueError>(
        "optimizer: the group '{}' matches no parameter{}. A pattern must match a whole name, as 'encoder.*' "
        "does{}",
        groups[group].pattern, group > 0 ? " that an earlier group has not taken" : "",
        all.empty() ? "" : text("; the model's names are like '{}'", all[0].name));
  }
  take_step(*state_, members, &model);
}

}  // namespace tare::nn
