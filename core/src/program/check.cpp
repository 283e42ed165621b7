#include "program/check.h"

#include <tare/core/autograd.h>

#include <cmath>

#include "dispatch/write_log.h"
#include "runtime/fail.h"
#include "runtime/scoped.h"

namespace tare {
namespace {

/// What a call leaves behind, in an order that is the same both ways.
struct Outcome {
  struct Entry {
    std::string name;
    Tensor copy;
  };

  Outcome(const Tensors& results, const Tensors& targets, const Interface& interface) {
    for (std::size_t i = 0; i < results.size(); ++i) keep(text("result {}", i), results[i]);
    for (const Tensor& x : targets) {
      const OwnerTag owner = TensorImpl::of(x).storage->owner();
      keep(text("a tensor written in place ({}{}{})", owner.kind, owner.layer ? " of " : "",
                owner.layer ? *owner.layer : ""),
           x);
    }
    for (const Interface::Watched& watched : interface.watched) {
      const auto impl = watched.tensor.lock();
      keep("a gradient", impl != nullptr ? impl->grad : Tensor());
    }
  }

  void keep(std::string name, const Tensor& x) {
    const OwnerScope owner(memory::Kind::data);
    entries.push_back({std::move(name), x.defined() ? x.detach().to(Device::cpu()).clone() : x});
  }

  std::vector<Entry> entries;
};

/// Fusion changes only the order of float64 sums, but later ops may magnify the last bit of one.
double allowance(DType dtype) {
  if (!is_floating(dtype)) return 0;
  return dtype == float64 ? 1e-11 : dtype == float32 ? 1e-5 : 1e-2;
}

/// Empty if there is none.
std::string difference(const Tensor& replayed, const Tensor& eager) {
  if (!replayed.defined() || !eager.defined())
    return replayed.defined() == eager.defined() ? "" : "exists in only one";
  if (replayed.shape() != eager.shape() || replayed.dtype() != eager.dtype()) {
    return text("is {} {} instead of {} {}", replayed.dtype(), replayed.shape(), eager.dtype(),
                eager.shape());
  }
  const auto a = replayed.to_vector<double>();
  const auto b = eager.to_vector<double>();
  double scale = 0;
  for (const double value : b) scale = std::isfinite(value) ? std::max(scale, std::abs(value)) : scale;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const bool same = a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]));
    if (!same && !(std::abs(a[i] - b[i]) <= scale * allowance(eager.dtype()))) {
      return text("has {} instead of {} at element {}", a[i], b[i], i);
    }
  }
  return "";
}

Outcome replay_and_undo(Replay& replay, Arena& arena, const Tensors& targets) {
  const Interface& interface = replay.interface();
  const Outcome before({}, targets, interface);
  Tensors gradients;
  for (const Interface::Watched& watched : interface.watched)
    gradients.push_back(watched.tensor.lock()->grad);
  const RandomKey next_draw = take_process_draws(0);

  Outcome after(replay.run(arena), targets, interface);

  for (std::size_t i = 0; i < targets.size(); ++i) targets[i].copy_from(before.entries[i].copy);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const auto impl = interface.watched[i].tensor.lock();
    impl->grad = gradients[i];
    impl->is_variable = interface.watched[i].was_variable;
  }
  if (interface.draws) return_process_draws(next_draw, interface.draws->count);
  return after;
}

}  // namespace

Tensors run_both_ways(Replay& replay, Arena& arena, std::span<const Tensor> arguments,
                      const detail::Replayer::Body& body) {
  const Tensors targets = replay.targets();
  const Outcome replayed = replay_and_undo(replay, arena, targets);
  replay.unbind();
  WriteLog writes;
  Tensors results = [&] {
    const Scoped logging(WriteLog::active(), &writes);
    return body(arguments);
  }();
  for (const Tensor& x : targets) writes.written.erase(TensorImpl::of(x).storage.get());
  const Outcome eager(results, targets, replay.interface());

  const auto reject = [](const std::string& name, const std::string& how) {
    fail<ValueError>(
        "a replay differs from the function itself: {} {}. The function probably depends on C++ state "
        "that has changed; keep that in a tensor, or pass it as an argument",
        name, how);
  };
  if (!writes.written.empty()) reject("a tensor", "is written by the function alone");
  if (replayed.entries.size() != eager.entries.size()) reject("the number of results", "is not the same");
  for (std::size_t i = 0; i < eager.entries.size(); ++i) {
    const std::string how = difference(replayed.entries[i].copy, eager.entries[i].copy);
    if (!how.empty()) reject(eager.entries[i].name, how);
  }
  return results;
}

}  // namespace tare
