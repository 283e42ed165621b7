// A Layer is given a module by reference, and may outlive it. The Layer calls the user's object for as long
// as that object lives, so that a change to one of its members reaches a Trainer or a Sequential. It also
// keeps a copy, which it calls once the object is gone.
#include <mutex>

#include "base/fail.h"
#include "model/context.h"
#include "model/state.h"
#include "replica/context.h"

namespace tare::nn {

struct ModuleReference {
  ModuleReference(const std::type_info& type, Layer::Copy copy, const Module& module, bool follows)
      : type(type), copy(copy), latest(copy(module)), original(follows ? &module : nullptr) {}

  /// Returns the module to call and, if that is the copy, a pointer that keeps it alive.
  std::pair<const Module*, std::shared_ptr<const Module>> current() {
    const std::lock_guard lock(mutex);
    if (original != nullptr && typeid(*original) == type) return {original, nullptr};
    return {latest.get(), latest};
  }

  /// Refreshes the copy. This runs after every use, because it is too late once the original's destructor has
  /// begun.
  void take_copy() {
    std::shared_ptr<const Module> old;  // Destroyed after the lock is released.
    const std::lock_guard lock(mutex);
    if (original != nullptr && typeid(*original) == type) old = std::exchange(latest, copy(*original));
  }

  void follow(const Module* module) {
    const std::lock_guard lock(mutex);
    original = module;
  }

  const std::type_info& type;
  Layer::Copy copy;
  std::shared_ptr<const Module> latest;
  const Module* original;
  std::mutex mutex;
};

Module::Module(const Module& other) : state_(other.state_) {}

// A module is a handle, so one that has been moved from still refers to its weights.
Module::Module(Module&& other) noexcept
    : state_(other.state_),  // NOLINT(performance-move-constructor-init)
      reference_(std::move(other.reference_)) {
  if (reference_ != nullptr) reference_->follow(this);
}

Module& Module::operator=(const Module& other) {
  if (this != &other && state_ != other.state_) {
    leave_layers();
    state_ = other.state_;
  }
  return *this;
}

Module& Module::operator=(Module&& other) noexcept {
  *this = other;
  if (this != &other && reference_ == nullptr && other.reference_ != nullptr) {
    reference_ = std::move(other.reference_);
    reference_->follow(this);
  }
  return *this;
}

Module::~Module() {
  if (reference_ != nullptr) reference_->follow(nullptr);
}

void Module::leave_layers() {
  if (reference_ == nullptr) return;
  reference_->take_copy();
  std::exchange(reference_, nullptr)->follow(nullptr);
}

Layer::Layer(const Module& module, const std::type_info& type, Copy copy) {
  if (type != typeid(module)) {
    fail<TypeError>(
        "got a {} through a reference to {}, and copying it as that base type would lose its forward(); pass "
        "it as its own type, or as an nn::Layer",
        short_name(typeid(module)), short_name(type));
  }
  if (is_built_in(module)) {  // A built-in layer has no members for the user to change.
    reference_ = std::make_shared<ModuleReference>(type, copy, module, false);
    return;
  }
  static std::recursive_mutex mutex;
  const std::lock_guard lock(mutex);
  if (module.reference_ != nullptr && module.reference_->type == type) {
    module.reference_->take_copy();
  } else {
    if (module.reference_ != nullptr) module.reference_->follow(nullptr);
    module.reference_ = std::make_shared<ModuleReference>(type, copy, module, true);
  }
  reference_ = module.reference_;
}

Layer::Layer(const Activation& activation) : Layer(Lambda(activation)) {
  ModuleState::of(**this).settings = activation.name();
}

const Module& Layer::operator*() const { return *reference_->current().first; }

template <class Inputs>
Inputs Layer::call(const Inputs& inputs) const {
  const auto [module, keep_alive] = reference_->current();
  const Module* as_it_was = module;
  if (ModuleSnapshots* snapshots = this_call.snapshots) {
    const std::lock_guard lock(snapshots->mutex);
    std::shared_ptr<const Module>& snapshot = snapshots->modules[reference_];
    if (snapshot == nullptr) snapshot = reference_->copy(*module);
    as_it_was = snapshot.get();
  }
  if (ModuleCopies* copies = this_call.copies) {
    std::shared_ptr<const Module>& own = (*copies)[reference_];
    if (own == nullptr) own = reference_->copy(*as_it_was);
    return (*own)(inputs);
  }
  Inputs outputs = (*module)(inputs);
  if (keep_alive == nullptr && this_local_rank() == 0) reference_->take_copy();
  return outputs;
}

Tensor Layer::operator()(const Tensor& x) const { return call(x); }
Fields Layer::operator()(const Fields& inputs) const { return call(inputs); }

Tensor Lambda::forward(const Tensor& x) const {
  detail::note_call(function_.target_type());
  return function_(x);
}

}  // namespace tare::nn
