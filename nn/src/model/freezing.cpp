#include "base/fail.h"
#include "model/state.h"

namespace tare::nn {
namespace {

void set_frozen(const Parameter& parameter, bool frozen) {
  ParameterState& p = ParameterState::of(parameter);
  const std::lock_guard lock(p.mutex);
  if (std::exchange(p.is_frozen, frozen) == frozen) return;  // It keeps its gradient.
  if (p.table != nullptr) p.table->set_requires_grad(!frozen);
  if (p.value.defined() && !p.is_buffer) p.value.set_requires_grad(!frozen).clear_grad();
}

/// Freezes or thaws what `wanted` names below `module`, or all of it if that is empty. False if there is no
/// such thing.
bool set_frozen(ModuleState& module, std::string_view wanted, bool frozen) {
  const std::string_view first = wanted.substr(0, wanted.find('.'));
  bool found = wanted.empty();
  if (found) module.is_frozen = frozen;
  ++module.changes;
  for (const auto& [name, parameter] : module.parameters) {
    if (!wanted.empty() && name != wanted) continue;
    set_frozen(parameter, frozen);
    found = true;
  }
  for (const auto& [name, child] : module.children) {
    if (wanted.empty() || name == first)
      found |= set_frozen(*child, wanted.substr(std::min(first.size() + 1, wanted.size())), frozen);
  }
  return found;
}

void change_frozen(ModuleState& module, std::string_view name, bool frozen) {
  if (!set_frozen(module, name, frozen)) {
    std::string known;
    for (const auto& child : module.children) known += text(" '{}'", child.first);
    for (const NamedParameter& named : module.parameters) known += text(" '{}'", named.name);
    fail<ValueError>("{}: the model has nothing named '{}'; names start with one of:{}",
                     frozen ? "freeze" : "unfreeze", name, known);
  }
}

void for_each_module(ModuleState& module, const std::function<void(ModuleState&)>& visit) {
  visit(module);
  for (const auto& [name, child] : module.children) for_each_module(*child, visit);
}

}  // namespace

void Module::freeze(std::string_view name) const { change_frozen(*state_, name, true); }
void Module::unfreeze(std::string_view name) const { change_frozen(*state_, name, false); }
bool Module::is_frozen() const { return state_->is_frozen; }

std::vector<std::int64_t> frozen_parts(const Module& model) {
  std::vector<std::int64_t> parts;
  for_each_module(ModuleState::of(model), [&](const ModuleState& module) {
    parts.push_back(module.is_frozen ? 1 : 0);
    for (const NamedParameter& named : module.parameters)
      parts.push_back(ParameterState::of(named.parameter).is_frozen ? 1 : 0);
  });
  return parts;
}

void set_frozen_parts(const Module& model, const std::vector<std::int64_t>& parts) {
  if (parts == frozen_parts(model)) return;
  std::size_t next = 0;
  for_each_module(ModuleState::of(model), [&](ModuleState& module) {
    module.is_frozen = parts.at(next++) != 0;
    ++module.changes;
    for (const NamedParameter& named : module.parameters) set_frozen(named.parameter, parts.at(next++) != 0);
  });
}

}  // namespace tare::nn
