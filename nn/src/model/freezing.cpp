// Freezing and unfreezing modules and parameters.
#include "base/fail.h"
#include "model/names.h"
#include "model/state.h"

namespace tare::nn {
namespace {

void set_frozen(const Parameter& parameter, bool frozen) {
  ParameterState& p = ParameterState::of(parameter);
  const std::lock_guard lock(p.mutex);
  if (std::exchange(p.is_frozen, frozen) == frozen) return;  // No change, so keep its gradient.
  if (p.table != nullptr) p.table->set_requires_grad(!frozen);
  if (p.value.defined() && !p.is_buffer && p.value.dtype() == p.options.dtype)
    p.value.set_requires_grad(!frozen).clear_grad();
}

void change_frozen(ModuleState& model, const std::string& pattern, bool frozen) {
  if (pattern.empty()) return set_frozen(model, frozen);
  bool found = false;
  const auto picks = [&](const std::string& name) {
    const bool is_picked = name == pattern || (!name.empty() && matches(pattern, name));
    found |= is_picked;
    return is_picked;
  };
  for_each_module(model, [&](const std::string& name, ModuleState& module) {
    if (picks(name)) set_frozen(module, frozen);
    for (const NamedParameter& named : module.parameters) {
      if (!picks(dotted(name, named.name))) continue;
      set_frozen(named.parameter, frozen);
      ++module.changes;
    }
  });
  if (found) return;
  std::string known;
  for (const auto& child : model.children) known += text(" '{}'", child.first);
  for (const NamedParameter& named : model.parameters) known += text(" '{}'", named.name);
  fail<ValueError>("{}: the model has nothing named '{}'; names start with one of:{}",
                   frozen ? "freeze" : "unfreeze", pattern, known);
}

}  // namespace

void set_frozen(ModuleState& module, bool frozen) {
  module.is_frozen = frozen;
  ++module.changes;
  for (const NamedParameter& named : module.parameters) set_frozen(named.parameter, frozen);
  for (const auto& [name, child] : module.children) set_frozen(*child, frozen);
}

void Module::freeze(std::string_view pattern) const { change_frozen(*state_, std::string(pattern), true); }
void Module::unfreeze(std::string_view pattern) const { change_frozen(*state_, std::string(pattern), false); }
bool Module::is_frozen() const { return state_->is_frozen; }

std::vector<std::int64_t> frozen_parts(const Module& model) {
  std::vector<std::int64_t> parts;
  for_each_module(ModuleState::of(model), [&](const std::string& /*name*/, const ModuleState& module) {
    parts.push_back(module.is_frozen ? 1 : 0);
    for (const NamedParameter& named : module.parameters)
      parts.push_back(ParameterState::of(named.parameter).is_frozen ? 1 : 0);
  });
  return parts;
}

void set_frozen_parts(const Module& model, const std::vector<std::int64_t>& parts) {
  if (parts == frozen_parts(model)) return;
  std::size_t next = 0;
  for_each_module(ModuleState::of(model), [&](const std::string& /*name*/, ModuleState& module) {
    module.is_frozen = parts.at(next++) != 0;
    ++module.changes;
    for (const NamedParameter& named : module.parameters) set_frozen(named.parameter, parts.at(next++) != 0);
  });
}

}  // namespace tare::nn
