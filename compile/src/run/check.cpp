#include "run/check.h"

#include <tare/core/autograd.h>

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/scoped.h"

namespace tare {
namespace {

/// Returns the views of arguments, externals and results that the step writes.
Tensors targets_of(const Trace& trace) {
  Tensors targets;
  const Program program = trace.program();
  for (const Instruction& instruction : program.instructions) {
    for (auto [buffer, spec] : instruction.outputs) {
      const auto& [storage, shift] = trace.bindings()[buffer];
      if (storage == nullptr) continue;
      if (!storage->has_memory()) storage->allocate();
      spec.offset += shift / static_cast<std::int64_t>(size_of(spec.dtype));
      targets.push_back(TensorImpl::make(storage, spec));
    }
  }
  return targets;
}

Tensors copies_of(const Tensors& targets) {
  const OwnerScope owner(memory::Kind::data);
  Tensors copies;
  for (const Tensor& x : targets) copies.push_back(x.to(Device::cpu()).clone());
  return copies;
}

/// Returns the relative tolerance. The passes only reorder sums, but later ops can magnify the rounding.
double allowance(DType dtype) {
  if (!is_floating(dtype)) return 0;
  return dtype == float64 ? 1e-11 : dtype == float32 ? 1e-5 : 1e-2;
}

/// Describes the first element that differs by more than the tolerance, or returns an empty string.
std::string difference(const Tensor& compiled, const Tensor& eager) {
  const auto a = compiled.to_vector<double>();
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

}  // namespace

void run_both_ways(CompiledProgram& compiled, Trace& trace, Arena& arena) {
  const auto has_other_effects = [](const Instruction& each) { return !each.op->traits().repeatable; };
  if (std::ranges::any_of(compiled.executable().program().instructions, has_other_effects))
    return compiled.run(trace.bindings(), arena);
  const Scoped<BatchSplit*> no_part_of_the_step(this_thread.split, nullptr);
  const Tensors targets = targets_of(trace), before = copies_of(targets);
  compiled.run(trace.bindings(), arena);
  const Tensors after = copies_of(targets);
  for (std::size_t i = 0; i < targets.size(); ++i) {
    std::atomic<std::uint64_t>& version = TensorImpl::of(targets[i]).storage->version;
    const std::uint64_t as_traced = version;
    targets[i].copy_from(before[i]);
    version = as_traced;
  }

  trace.interpret();
  for (std::size_t i = 0; i < targets.size(); ++i) {
    const std::string how = difference(after[i], targets[i]);
    if (how.empty()) continue;
    const OwnerTag owner = TensorImpl::of(targets[i]).storage->owner();
    fail<ValueError>(
        "the compiled step gives a different result from running its ops one by one: a tensor ({}{}) {}. To "
        "find the pass that causes this, turn passes off with TARE_DISABLE",
        owner.kind, owner.layer != nullptr ? " of " + *owner.layer : "", how);
  }
}

}  // namespace tare
