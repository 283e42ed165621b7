// LoRA: adding adapters to Dense layers, and merging them into the weights.
#include <tare/ops/math.h>
#include <tare/ops/matmul.h>

#include <cmath>
#include <set>

#include "layers/adapter.h"
#include "layers/checks.h"
#include "model/names.h"
#include "tensor/tracer.h"

namespace tare::nn {
namespace {

const Parameter& weight_of(const ModuleState& dense) { return dense.parameters[0].parameter; }

/// PyTorch's default initialiser for a Linear layer.
Tensor within_fan_in(const Shape& shape, const TensorOptions& options) {
  const double bound = 1 / std::sqrt(static_cast<double>(shape[1]));
  return uniform(-bound, bound)(shape, options);
}

void attach_adapter(ModuleState& dense, const LoraOptions& options) {
  const Parameter& weight = weight_of(dense);
  const std::optional<Shape> shape =
      weight.is_built() ? weight.shape() : ParameterState::of(weight).options.shape;
  const auto factor = [&](const char* name, std::int64_t units, std::int64_t inputs,
                          const Initializer& initializer) {
    Dense layer(units, {.use_bias = false, .kernel_initializer = initializer, .dtype = weight.dtype()});
    if (inputs >= 0) ParameterState::of(layer.weight()).shape = Shape{units, inputs};
    dense.add_child(name, layer);
    return layer;
  };
  dense.adapter =
      std::make_shared<Adapter>(Adapter{factor("lora_A", options.rank, shape.value()[1], within_fan_in),
                                        factor("lora_B", shape.value()[0], options.rank, constant(0)),
                                        {options.rank, options.alpha, options.dropout}});
  ModuleState::of(dense.adapter->up).settings +=
      text(", alpha {}, dropout {}", options.alpha, options.dropout);
}

void detach_adapter(ModuleState& dense) {
  dense.adapter = nullptr;
  dense.remove_child("lora_A");
  dense.remove_child("lora_B");
}

using Picks = bool (*)(const std::string& target, const std::string& name);

std::vector<ModuleState*> targets_in(const Module& model, const std::vector<std::string>& patterns,
                                     Picks picks) {
  std::vector<ModuleState*> targets;
  std::vector<bool> is_used(patterns.size());
  std::set<std::string> last_parts;
  for_each_dense(model, [&](const std::string& name, ModuleState& dense) {
    bool is_target = patterns.empty() && dense.under_lora == UnderLora::adapted;
    for (std::size_t i = 0; i < patterns.size(); ++i) {
      if (picks(patterns[i], name)) is_target = is_used[i] = true;
    }
    if (is_target) targets.push_back(&dense);
    last_parts.insert(name.substr(name.rfind('.') + 1));
  });
  if (const auto unused = std::ranges::find(is_used, false); unused != is_used.end() && !last_parts.empty()) {
    std::string names;
    for (const std::string& part : last_parts) names += text("{}'{}'", names.empty() ? "" : ", ", part);
    fail<ValueError>("add_lora: no Dense layer matches '{}'; their names end in {}",
                     patterns[unused - is_used.begin()], names);
  }
  if (targets.empty()) fail<ValueError>("add_lora: the model has no Dense layer to adapt");
  return targets;
}

void adapt(const Module& model, const LoraOptions& options, Picks picks) {
  at_least_one("add_lora", "as the rank", options.rank);
  checked_rate("add_lora", options.dropout);
  if (!(options.alpha > 0 && std::isfinite(options.alpha)))
    fail<ValueError>("add_lora: got an alpha of {}, expected one above 0", options.alpha);
  if (lora_of(model))
    fail<ValueError>(
        "add_lora: the model has adapters already; train those adapters, or call merge_lora() first");
  const std::vector<ModuleState*> targets = targets_in(model, options.targets, picks);
  model.freeze();
  for (ModuleState* dense : targets) attach_adapter(*dense, options);
  for_each_dense(model, [](const std::string& /*name*/, ModuleState& dense) {
    if (dense.under_lora == UnderLora::trained && dense.adapter == nullptr) set_frozen(dense, false);
  });
}

void require_untied(const Module& model) {
  std::unordered_map<const ParameterState*, const ModuleState*> holders;
  for_each_module(ModuleState::of(model), [&](const std::string& name, ModuleState& module) {
    for (const NamedParameter& named : module.parameters) {
      const ModuleState* first =
          holders.try_emplace(&ParameterState::of(named.parameter), &module).first->second;
      if (first != &module && named.name == "weight" &&
          (first->adapter != nullptr || module.adapter != nullptr))
        fail<ValueError>(
            "merge_lora: the weight of '{}' is tied to another layer's, so merging would change both", name);
    }
  });
}

}  // namespace

void for_each_dense(const Module& model, const std::function<void(const std::string&, ModuleState&)>& visit) {
  ModuleState::of(model).learn_type(model);
  std::unordered_set<const ModuleState*> seen;
  // Collected first, as `visit` may change children.
  std::vector<std::pair<std::string, ModuleState*>> found;
  for_each_module(ModuleState::of(model), [&](const std::string& name, ModuleState& module) {
    if (module.is_a(typeid(Dense)) && seen.insert(&module).second) found.emplace_back(name, &module);
    if (module.adapter == nullptr) return;
    seen.insert({&ModuleState::of(module.adapter->down), &ModuleState::of(module.adapter->up)});
  });
  for (const auto& [name, dense] : found) visit(name, *dense);
}

void remove_adapters(const Module& model) {
  for_each_dense(model, [](const std::string& /*name*/, ModuleState& dense) {
    if (dense.adapter != nullptr) detach_adapter(dense);
  });
}

void add_adapters(const Module& model, const LoraOptions& options) {
  adapt(model, options, [](const std::string& target, const std::string& name) { return target == name; });
}

void add_lora(const Module& model, const LoraOptions& options) {
  adapt(model, options, [](const std::string& target, const std::string& name) {
    return matches(target, name) || matches("*." + target, name);
  });
}

std::optional<LoraOptions> lora_of(const Module& model) {
  std::optional<LoraOptions> all;
  for_each_dense(model, [&](const std::string& name, const ModuleState& dense) {
    if (dense.adapter == nullptr) return;
    const LoraOptions& own = dense.adapter->options;
    if (!all) all = own;
    if (own.rank != all->rank || own.alpha != all->alpha)
      fail<ValueError>(
          "'{}' has adapters with a different rank or alpha from the rest of the model; handle each part of "
          "the model separately",
          name);
    all->targets.push_back(name);
  });
  return all;
}

// Merges one layer at a time, so that the model gives the same results even if memory runs out halfway.
void merge_lora(const Module& model) {
  stop_tracing("merges adapters");
  require_untied(model);
  const NoGrad no_grad;
  const PrecisionScope exact(PrecisionPolicy::full);
  bool has_any = false;
  for_each_dense(model, [&](const std::string& /*name*/, ModuleState& dense) {
    if (dense.adapter == nullptr) return;
    has_any = true;
    const Adapter& adapter = *dense.adapter;
    if (existing_value(adapter.up.weight()).defined()) {  // Otherwise the adapter is still zero.
      const Tensor weight = weight_of(dense).value();
      weight += matmul(adapter.up.weight().value() * adapter.scale(), adapter.down.weight().value())
                    .to(weight.device());
    }
    detach_adapter(dense);
  });
  if (!has_any) fail<ValueError>("merge_lora: the model has no adapters");
}

}  // namespace tare::nn
