// Note [Dry runs]
//
// A memory plan comes from tracing the very step that would run, so no shape rule is written twice. But the
// first trace of a step creates the weights and the optimizer state. In a dry run those tensors are
// only planned: they have a size and an owner, but no memory. Code that would store such a tensor in a member
// stores it in real_or_dry(member) instead, which is a stand-in that is destroyed with the dry run.
#pragma once

#include <tare/core/device.h>

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <typeindex>

#include "base/thread_state.h"

namespace tare {

class Storage;

/// The state of one replica's dry run. Several steps may share it, and so share its planned weights.
class DryRun {
 public:
  /// `card` is set when planning for a GPU that is not present. Its libraries cannot be asked for kernels,
  /// and no existing tensor is on it.
  explicit DryRun(std::optional<Device> card) : card_(card) {}

  static std::optional<Device> card() {
    return this_thread.dry_run != nullptr ? this_thread.dry_run->card_ : std::nullopt;
  }
  static bool is_for_card() { return card().has_value(); }

  template <class T>
  T& stand_in(const T& real) {
    std::shared_ptr<void>& known = stand_ins_[{&real, typeid(T)}];
    if (known == nullptr) known = card_ ? std::make_shared<T>() : std::make_shared<T>(real);
    return *static_cast<T*>(known.get());
  }

  /// The blocks that a real step would have replaced and freed by now.
  std::set<std::shared_ptr<Storage>> replaced;

 private:
  std::optional<Device> card_;
  std::map<std::pair<const void*, std::type_index>, std::shared_ptr<void>> stand_ins_;
};

/// Returns `real`, or its stand-in if this thread is in a dry run.
template <class T>
T& real_or_dry(T& real) {
  return this_thread.dry_run != nullptr ? this_thread.dry_run->stand_in(real) : real;
}

}  // namespace tare
