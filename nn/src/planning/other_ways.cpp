// The figures are estimates. They count weights, optimizer state and gradients, and assume that the
// activations stay the same.
#include "planning/other_ways.h"

#include "base/fail.h"
#include "layers/adapter.h"
#include "model/quantized.h"
#include "optimizers/offloaded_updates.h"
#include "planning/sizes.h"

namespace tare::nn {
namespace {

constexpr double usual_rank = 8;

/// The sizes, in bytes, for one copy of a model.
struct WeightSizes {
  explicit WeightSizes(const Module& model) {
    for (const auto& [name, parameter] : model.parameters()) {
      if (!parameter.is_built()) continue;
      const ParameterState& state = ParameterState::of(parameter);
      const auto elements = static_cast<double>(parameter.shape().elements());
      const auto wide = static_cast<double>(size_of(parameter.dtype())),
                 stored = static_cast<double>(size_of(frozen_type(state)));
      if (!state.is_frozen) trained += elements * wide;
      if (!state.is_frozen) saved_by_freezing += elements * (wide - stored);
      if (can_be_quantized(state))
        (state.is_frozen ? saved_in_frozen : saved_in_trained) += elements * (stored - 1);
    }
    for_each_dense(model, [&](const std::string& /*name*/, const ModuleState& dense) {
      const Parameter& weight = dense.parameters[0].parameter;
      has_adapters = has_adapters || dense.adapter != nullptr;
      if (dense.under_lora == UnderLora::adapted && weight.is_built())
        adapters += usual_rank *
                    static_cast<double>((weight.shape()[0] + weight.shape()[1]) * size_of(weight.dtype()));
    });
  }

  double trained = 0, adapters = 0, saved_by_freezing = 0;
  double saved_in_frozen = 0, saved_in_trained = 0;  ///< Saved by quantizing to 8 bits.
  bool has_adapters = false;
};

}  // namespace

std::string other_ways(const Planner& planner, std::size_t job, Bytes smallest) {
  const Demand demand = planner.demand(job);
  const Candidate& chosen = planner.chosen()[job];
  const auto copies =
      static_cast<double>(std::ranges::count(chosen.plans, demand.device, &ReplicaPlan::device));
  const WeightSizes weights(planner.setting().model);
  double state = 0;
  for (const auto& block : demand.persistent)
    state += block->owner().kind == memory::Kind::optimizer_state ? static_cast<double>(block->bytes()) : 0;
  const auto gradients = static_cast<double>(demand.gradient_bytes),
             now = static_cast<double>(smallest.count());

  std::string lines;
  const auto add = [&](double saved, std::string_view way) {
    if (saved >= now) return;
    if (saved < now / 100) {
      lines += weights.trained + state > now / 20 ? text("\n{} would save little.", way) : "";
      return;
    }
    lines += text("\n{} would bring that to about {}.", way,
                  need_and_limit(Bytes(static_cast<std::size_t>(now - saved)), {}).need);
  };
  if (planner.jobs()[job].kind == StepKind::train && weights.trained > 0) {
    if (!chosen.strategy.offloads_state && !planner.may_offload_state() && state > weights.trained / 4) {
      add(state - state / state_per_staged_byte,
          demand.device.is_cpu()
              ? "Offloading the optimizer's state to a folder (MemoryOptions::offload_folder)"
              : "Offloading the optimizer's state (MemoryOptions::offload_state)");
    }
    if (!weights.has_adapters && weights.adapters > 0) {
      // Adapters have a gradient and up to two slots, which then stay on the device.
      const double saved = state + gradients + copies * (weights.saved_by_freezing - 4 * weights.adapters);
      add(saved, "Training LoRA adapters of rank 8 instead (nn::add_lora)");
      add(saved + copies * (weights.saved_in_frozen + weights.saved_in_trained),
          "Training those adapters on 8-bit weights (nn::quantize)");
    }
  }
  if (weights.saved_in_frozen > 0)
    add(copies * weights.saved_in_frozen, "Keeping the frozen weights in 8 bits (nn::quantize)");
  return lines;
}

}  // namespace tare::nn
