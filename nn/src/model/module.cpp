#include <cxxabi.h>

#include <unordered_set>

#include "dispatch/mode.h"
#include "model/state.h"
#include "program/recorder.h"
#include "random/keys.h"
#include "runtime/fail.h"

namespace tare::nn {
namespace {

thread_local const ModuleState* outermost = nullptr;

std::string short_name(const std::type_info& type) {
  const std::unique_ptr<char, decltype(&std::free)> full(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  std::string_view name = full != nullptr ? full.get() : type.name();
  name = name.substr(0, name.find('<'));
  return std::string(name.substr(name.rfind(':') + 1));
}

std::string dotted(const std::string& prefix, const std::string& name) {
  return prefix.empty() ? name : text("{}.{}", prefix, name);
}

bool contains(const ModuleState& tree, const ModuleState& module) {
  return &tree == &module || std::ranges::any_of(tree.children, [&](const auto& child) {
    return contains(*child.second, module);
  });
}

void require_new_name(const ModuleState& module, const std::string& name) {
  if (name.empty() || name.find('.') != std::string::npos) {
    fail<ValueError>("add: got the name '{}', expected one that is not empty and has no dot", name);
  }
  if (std::ranges::count(module.parameters, name, &NamedParameter::name) > 0 ||
      std::ranges::any_of(module.children, [&](const auto& child) { return child.first == name; })) {
    fail<ValueError>("add: the module already has something named '{}'", name);
  }
}

class ActivationLayer : public Module {
 public:
  explicit ActivationLayer(Activation activation) : activation_(std::move(activation)) {}
  Tensor forward(const Tensor& x) const override { return activation_(x); }

 private:
  Activation activation_;
};

}  // namespace

void ModuleState::move_to(const std::string& path) {
  path_ = path;
  label_ = nullptr;
  for (const auto& [name, child] : children) child->move_to(dotted(path, name));
}

void ModuleState::learn_type(const Module& module) {
  if (type_.exchange(&typeid(module)) != &typeid(module)) label_ = nullptr;
}

Label ModuleState::label() {
  if (label_ == nullptr) {
    const std::string type = type_ != nullptr ? short_name(*type_) : "Module";
    label_ = intern(path_.empty() ? type : text("{} ({})", path_, type));
  }
  return label_;
}

std::vector<NamedParameter> ModuleState::all_parameters() const {
  std::vector<NamedParameter> all;
  std::unordered_set<const ModuleState*> seen;
  const auto collect = [&](const auto& self, const ModuleState& module, const std::string& prefix) -> void {
    if (!seen.insert(&module).second) return;
    for (const auto& [name, parameter] : module.parameters) all.push_back({dotted(prefix, name), parameter});
    for (const auto& [name, child] : module.children) self(self, *child, dotted(prefix, name));
  };
  collect(collect, *this, "");
  return all;
}

const ModuleState* running_model() { return outermost; }

const CallObserver*& call_observer() {
  thread_local const CallObserver* observer = nullptr;
  return observer;
}

Module::Module() : state_(std::make_shared<ModuleState>()) {
  static std::atomic<std::uint64_t> modules = 0;
  state_->id = ++modules;
  state_->seed = next_seed();
}

Tensor Module::operator()(const Tensor& x) const {
  state_->learn_type(*this);
  if (Recorder* recorder = Recorder::active()) recorder->depend_on(state_);
  const OwnerScope owner(state_->label(), memory::Kind::activation);
  const Scoped<const ModuleState*> model(outermost, outermost != nullptr ? outermost : state_.get());
  Tensor y = forward(x);
  if (call_observer() != nullptr) (*call_observer())(*state_, y);
  return y;
}

std::vector<NamedParameter> Module::parameters() const {
  if (Recorder* recorder = Recorder::active()) recorder->depend_on(state_);
  return state_->all_parameters();
}

void Module::add_child(const std::string& name, const Module& child) {
  require_new_name(*state_, name);
  if (contains(*child.state_, *state_))
    fail<ValueError>("add: '{}' contains the module that it is being added to", name);
  if (state_->born != recordings_started()) invalidate_recordings();
  state_->children.emplace_back(name, child.state_);
  child.state_->learn_type(child);
  child.state_->move_to(dotted(state_->path_, name));
}

Parameter Module::add_parameter(const std::string& name, Initializer initializer, DType dtype) {
  require_new_name(*state_, name);
  if (!is_floating(dtype))
    fail<TypeError>("add_parameter: got {} for '{}', expected a floating-point type", dtype, name);
  Parameter parameter = ParameterState::handle(std::make_shared<ParameterState>(
      name, std::move(initializer), dtype, seed_for(state_->seed, name), state_));
  state_->parameters.push_back({name, parameter});
  return parameter;
}

Layer::Layer(const Activation& activation) : Layer(ActivationLayer(activation)) {}

void Layer::require_whole(const std::type_info& copied, const Module& module) {
  if (copied != typeid(module)) {
    fail<TypeError>(
        "got a {} through a reference to {}, which would lose its forward(); pass it as its own type, or as "
        "an nn::Layer",
        short_name(typeid(module)), short_name(copied));
  }
}

Training::Training(bool on) : was_active_(std::exchange(training_enabled(), on)) {}
Training::~Training() { training_enabled() = was_active_; }
bool Training::active() { return training_enabled(); }

}  // namespace tare::nn
