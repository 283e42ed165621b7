// Note [Rehearsals]
//
// A plan comes from recording the very step that would run, so no shape rule is written twice. But a first
// recording makes the weights and the optimizer's state. In a rehearsal those are imagined: they have a size
// and an owner, and no memory. Whoever would keep one keeps it in rehearsed(), a stand-in for the real place
// that goes with the rehearsal.
#pragma once

#include <tare/core/device.h>

#include <map>
#include <memory>
#include <optional>
#include <typeindex>

namespace tare {

/// Of one replica. Several steps may share it, and so share the weights that it imagines.
class Rehearsal {
 public:
  /// For a card, there is no GPU to ask for kernels, and nothing that exists is on it.
  explicit Rehearsal(std::optional<Device> card) : card_(card) {}

  static inline thread_local constinit Rehearsal* active = nullptr;
  static std::optional<Device> card() { return active != nullptr ? active->card_ : std::nullopt; }
  static bool is_for_card() { return card().has_value(); }

  template <class T>
  T& stand_in(const T& real) {
    std::shared_ptr<void>& known = stand_ins_[{&real, typeid(T)}];
    if (known == nullptr) known = card_ ? std::make_shared<T>() : std::make_shared<T>(real);
    return *static_cast<T*>(known.get());
  }

 private:
  std::optional<Device> card_;
  std::map<std::pair<const void*, std::type_index>, std::shared_ptr<void>> stand_ins_;
};

/// `real`, unless this thread is rehearsing.
template <class T>
T& rehearsed(T& real) {
  return Rehearsal::active != nullptr ? Rehearsal::active->stand_in(real) : real;
}

}  // namespace tare
