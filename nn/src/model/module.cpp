// Module and its shared state: registering layers and parameters, naming them, and calling a module.
#include <cxxabi.h>

#include <unordered_set>

#include "base/fail.h"
#include "model/names.h"
#include "model/state.h"
#include "random/keys.h"
#include "tensor/tracer.h"

namespace tare::nn {
namespace {

bool contains(const ModuleState& tree, const ModuleState& module) {
  return &tree == &module || std::ranges::any_of(tree.children, [&](const auto& child) {
    return contains(*child.second, module);
  });
}

void claim_name(std::unordered_set<std::string>& names, const std::string& name) {
  if (name.empty() || name.find('.') != std::string::npos) {
    fail<ValueError>("add: got the name '{}', expected one that is not empty and has no dot", name);
  }
  if (!names.insert(name).second) fail<ValueError>("add: the module already has something named '{}'", name);
}

std::vector<NamedParameter> of_kind(const std::shared_ptr<ModuleState>& module, bool buffers) {
  std::vector<NamedParameter> all = module->all_parameters();
  std::erase_if(all, [&](const NamedParameter& named) {
    return ParameterState::of(named.parameter).is_buffer != buffers;
  });
  return all;
}

}  // namespace

std::string short_name(const std::type_info& type) {
  const std::unique_ptr<char, decltype(&std::free)> full(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  std::string_view name = full != nullptr ? full.get() : type.name();
  name = name.substr(0, name.find('<'));
  return std::string(name.substr(name.rfind(':') + 1));
}

void ModuleState::add_child(const std::string& name, const Module& child) {
  if (contains(*child.state_, *this))
    fail<ValueError>("add: '{}' contains the module that it is being added to", name);
  claim_name(names_, name);
  ++changes;
  children.emplace_back(name, child.state_);
  child.state_->learn_type(child);
  child.state_->move_to(dotted(path_, name));
}

void ModuleState::remove_child(const std::string& name) {
  const auto child = std::ranges::find_if(children, [&](const auto& each) { return each.first == name; });
  changes += child->second->version() + 1;  // Keeps version() from returning to an earlier value.
  children.erase(child);
  names_.erase(name);
}

void for_each_module(ModuleState& module, const std::function<void(const std::string&, ModuleState&)>& visit,
                     const std::string& name) {
  visit(name, module);
  for (const auto& [own, child] : module.children) for_each_module(*child, visit, dotted(name, own));
}

void ModuleState::move_to(const std::string& path) {
  path_ = path;
  label_ = nullptr;
  for (const auto& [name, child] : children) child->move_to(dotted(path, name));
}

void ModuleState::learn_type(const Module& module) {
  if (type_.exchange(&typeid(module)) != &typeid(module)) label_ = nullptr;
}

bool ModuleState::is_a(const std::type_info& base) const {
  // dynamic_cast needs an object, and a parent keeps only its child's state, so walk the type information.
  const std::type_info* type = type_;
  while (type != nullptr && *type != base) {
    const auto* derived = dynamic_cast<const abi::__si_class_type_info*>(type);
    type = derived != nullptr ? derived->__base_type : nullptr;
  }
  return type != nullptr;
}

Label ModuleState::label() {
  if (label_ == nullptr) {
    const std::string type = type_ != nullptr ? short_name(*type_) : "Module";
    label_ = intern(path_.empty() ? type : text("{} ({})", path_, type));
  }
  return label_;
}

std::string ModuleState::description() const {
  std::string inner = settings;
  for (const auto& [name, child] : children)
    inner += text("{}{}", inner.empty() ? "" : ", ", child->description());
  if (type_ != nullptr && *type_ == typeid(Lambda) && !inner.empty()) return inner;
  return (type_ != nullptr ? short_name(*type_) : "Module") + (inner.empty() ? "" : text("({})", inner));
}

std::vector<NamedParameter> ModuleState::all_parameters() const {
  std::vector<NamedParameter> all;
  std::unordered_set<const void*> seen;
  const auto collect = [&](const auto& self, const ModuleState& module, const std::string& prefix) -> void {
    if (!seen.insert(&module).second) return;
    for (const auto& [name, parameter] : module.parameters) {
      if (seen.insert(&ParameterState::of(parameter)).second)
        all.push_back({dotted(prefix, name), parameter});
    }
    for (const auto& [name, child] : module.children) self(self, *child, dotted(prefix, name));
  };
  collect(collect, *this, "");
  return all;
}

std::uint64_t ModuleState::version() const {
  std::uint64_t all = changes;
  for (const auto& [name, child] : children) all += child->version();
  return all;
}

Module::Module() : state_(std::make_shared<ModuleState>()) {
  static std::atomic<std::uint64_t> modules = 0;
  state_->id = ++modules;
  state_->seed = next_seed();
}

Fields Module::in_own_name(const std::function<Fields()>& body) const {
  state_->learn_type(*this);
  if (const UserCodeWatch* watch = this_call.user_code;
      watch != nullptr && !watch->has_found && !is_built_in(*this))
    note_user_code();
  const OwnerScope owner(state_->label(), memory::Kind::activation);
  const Scoped<const ModuleState*> model(this_call.model,
                                         this_call.model != nullptr ? this_call.model : state_.get());
  const Scoped<const ModuleState*> layer(this_call.layer, state_.get());
  Fields outputs = body();
  if (this_call.observer != nullptr && !outputs.empty()) (*this_call.observer)(*state_, outputs);
  return outputs;
}

Tensor Module::operator()(const Tensor& x) const {
  return in_own_name([&] { return forward(x); });
}

Fields Module::operator()(const Fields& inputs) const {
  return in_own_name([&] { return forward(inputs); });
}

Tensor Module::forward(const Tensor& /*x*/) const {
  fail<TypeError>(
      "the module has no forward() for a Tensor; declare it as `Tensor forward(const Tensor& x) const "
      "override`, with both consts. If its forward() takes Fields, call the module with Fields(x)");
}

Fields Module::forward(const Fields& inputs) const { return forward(Tensor(inputs)); }

std::vector<NamedParameter> Module::parameters() const { return of_kind(state_, false); }
std::vector<NamedParameter> Module::buffers() const { return of_kind(state_, true); }

Tensors Module::penalties() const {
  for (const NamedParameter& named : this_thread.grad ? parameters() : std::vector<NamedParameter>())
    ParameterState::of(named.parameter).has_given_penalty = true;
  return penalties_of(*this);
}

Tensors penalties_of(const Module& model) {
  bool has_any = false;
  ModuleState::of(model).for_each_parameter(
      [&](const Parameter& each) { has_any |= ParameterState::of(each).options.regularizer.has_value(); });
  Tensors terms;
  for (const NamedParameter& named : has_any ? model.parameters() : std::vector<NamedParameter>()) {
    const ParameterState& p = ParameterState::of(named.parameter);
    if (!p.options.regularizer || p.is_frozen || !named.parameter.is_built()) continue;
    terms.push_back((*p.options.regularizer)(named.parameter.value()));
    if (terms.back().rank() != 0)
      fail<ShapeError>("the regulariser of '{}' returned a tensor of shape {}, expected a scalar", named.name,
                       terms.back().shape());
  }
  return terms;
}

void Module::clear_grad() const {
  for (const Tensor& value : existing_values(*this)) value.clear_grad();
}

void Module::release() const {
  stop_tracing("releases a model");
  for (const NamedParameter& named : state_->all_parameters()) {
    ParameterState& p = ParameterState::of(named.parameter);
    const std::lock_guard lock(p.mutex);
    if (p.table != nullptr) p.table->release();
    p.value.release();
    p.value = {};
    p.is_released = true;
  }
  for_each_module(*state_,
                  [](const std::string& /*name*/, ModuleState& module) { module.set_carried_state({}); });
}

void Module::add_child(const std::string& name, const Module& child) { state_->add_child(name, child); }

void Module::describe(std::string settings) { state_->settings = std::move(settings); }

Parameter Module::add(const std::string& name, const Parameter& shared) {
  claim_name(state_->names_, name);
  ++state_->changes;
  state_->parameters.push_back({name, shared});
  return shared;
}

Parameter Module::add_parameter(const std::string& name, Initializer initializer,
                                const ParameterOptions& options) {
  if (!is_floating(options.dtype))
    fail<TypeError>("add_parameter: got {} for '{}', expected a floating-point type", options.dtype, name);
  return add(name, ParameterState::handle(std::make_shared<ParameterState>(name, std::move(initializer),
                                                                           options, false, state_)));
}

Parameter Module::add_buffer(const std::string& name, Initializer initializer,
                             const ParameterOptions& options) {
  return add(name, ParameterState::handle(std::make_shared<ParameterState>(name, std::move(initializer),
                                                                           options, true, state_)));
}

}  // namespace tare::nn
