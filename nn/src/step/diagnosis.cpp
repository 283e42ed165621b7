#include "step/diagnosis.h"

#include <cmath>

#include "autograd/node.h"
#include "base/fail.h"
#include "commit/finite.h"
#include "model/state.h"
#include "pipeline/stage.h"
#include "replica/samples.h"
#include "sequence/padding.h"

namespace tare::nn {
namespace {

/// Returns "a NaN", "an infinity", or an empty string if `x` is finite. Padding is ignored.
std::string flaw_of(const Tensor& x) {
  if (!x.defined() || !is_floating(x.dtype())) return "";
  const OwnerScope owner(memory::Kind::data);
  const WithinShard within_shard;
  const std::vector<double> values = fill_padding(x.detach()).to(Device::cpu()).to_vector<double>();
  if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) return "a NaN";
  return std::ranges::any_of(values, [](double value) { return std::isinf(value); }) ? "an infinity" : "";
}

/// The result of the search. It is thrown, so that the forward pass ends at once.
struct Finding {
  std::string account, layer = {};
};

const Finding elusive{"the loss was finite when the batch was run again, so no layer can be named"};
const Finding in_the_loss{"every layer's output is finite, so the NaN or infinity arose in the loss itself"};

void examine(ModuleState& module, const Fields& outputs) {
  for (const auto& [name, output] : outputs) {
    const std::string flaw = flaw_of(output);
    if (flaw.empty()) continue;
    Finding finding{text("the first layer to give {} is {}", flaw, *module.label()), *module.label()};
    for (const auto& [own, parameter] : module.parameters) {
      if (const std::string bad = flaw_of(existing_value(parameter)); !bad.empty())
        finding.account += text(", whose '{}' already contained {}", own, bad);
    }
    throw Finding(finding);
  }
}

/// Runs the forward pass with `on_call` examining each layer's outputs. Uses micro-batches if memory runs
/// out.
Finding search(StepBody& body, const data::Batch& batch, const CallObserver& on_call = examine) {
  const Finding later{
      "the first loss of the custom step is finite, and the code after its update cannot be run again to "
      "find the layer"};
  // A custom step must be stopped before it reaches its update.
  const BackwardObserver on_backward = [&](const Tensor& loss) {
    throw Finding(flaw_of(loss).empty() ? later : in_the_loss);
  };
  const Scoped calls(this_call.observer, &on_call);
  const Scoped backward(this_thread.backward_observer, &on_backward);
  for (std::int64_t parts = 1;; parts *= 2) {
    try {
      return flaw_of(body.forward_only(batch, parts)).empty() ? elusive : in_the_loss;
    } catch (const Finding& finding) {
      return finding;
    } catch (const Error& error) {
      if (dynamic_cast<const OutOfMemory*>(&error) != nullptr && 2 * parts <= batch.inputs.samples())
        continue;
      const std::string_view why = error.what();
      return {text("the batch could not be run again to name a layer ({})", why.substr(0, why.find('\n')))};
    }
  }
}

}  // namespace

bool has_finite_loss(StepBody& body, const data::Batch& batch) {
  return search(body, batch, [](ModuleState&, const Fields&) {}).account == elusive.account;
}

NonFiniteError diagnose(StepBody& body, const data::Batch& batch, std::int64_t step, int replicas) {
  const Finding finding = replicas > 1 && body.has_sharded_table()
                              ? Finding{"no layer can be named, as one device cannot run a sharded model"}
                              : search(body, batch);
  std::string advice = "Try a lower learning rate, global_clipnorm, or standardised inputs.";
  for (std::size_t i = data::parts.size(); i-- > 0;) {
    for (const auto& [name, x] : batch.*data::parts[i]) {
      if (const std::string flaw = flaw_of(x); !flaw.empty())
        advice = text("The batch itself has {} in its {}{}.", flaw, data::part_names[i],
                      name.empty() ? "" : text(" '{}'", name));
    }
  }
  return NonFiniteError(
      text("the loss of step {} is not finite: {}. The weights are as they were before {}. {}",
           with_commas(step), finding.account, body.is_custom() ? "its backward()" : "that step", advice),
      step, finding.layer);
}

NonFiniteError after_finite_loss(const StepBody& body, std::string_view finding, std::int64_t step) {
  std::string layer;
  for (const auto& [name, parameter] : body.model().parameters()) {
    const auto module = ParameterState::of(parameter).module.lock();
    if (module != nullptr && finding.find(text("the gradient of '{}' is", name)) != std::string_view::npos)
      layer = *module->label();
  }
  const bool have_some_moved = finding.starts_with(after_early_updates);
  return NonFiniteError(
      text("in step {}, {}. The {}weights are as they were before that {}. Look for sqrt, "
           "log, pow or a division at 0, also in a branch that where() leaves out, and for "
           "values above 1e19, whose squares overflow.",
           with_commas(step), finding, have_some_moved ? "other " : "", body.is_custom() ? "update" : "step"),
      step, layer);
}

}  // namespace tare::nn
