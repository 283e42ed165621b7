// Saving and loading LoRA adapters.
#include <tare/nn/weights.h>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "layers/adapter.h"
#include "model/names.h"

namespace tare::nn {
namespace {

constexpr const char* lora_key = "lora";

LoraOptions lora_in(const std::string& path) {
  const WeightsInfo info = inspect(path);
  if (!info.metadata.contains(lora_key))
    fail<FileError>("{}: this file is not from save_lora(); nn::load() reads other weights", path);
  try {
    const auto json = nlohmann::json::parse(info.metadata.at(lora_key));
    return {json.at("rank"), json.at("alpha"), json.at("dropout"), json.at("targets")};
  } catch (const nlohmann::json::exception&) {
    fail<FileError>("{}: the file is damaged: its LoRA settings cannot be read", path);
  }
}

}  // namespace

void save_lora(const Module& model, const std::string& path) {
  const std::optional<LoraOptions> lora = lora_of(model);
  if (!lora) fail<ValueError>("save_lora: the model has no adapters; nn::save() saves all its weights");
  const nlohmann::json settings{
      {"rank", lora->rank}, {"alpha", lora->alpha}, {"dropout", lora->dropout}, {"targets", lora->targets}};
  SaveOptions options{.metadata = {{lora_key, settings.dump()}}};
  for_each_module(ModuleState::of(model), [&](const std::string& name, const ModuleState& module) {
    // Save the trained parts even if the whole model was frozen after training.
    if (module.under_lora == UnderLora::trained || name.ends_with("lora_A") || name.ends_with("lora_B"))
      return;
    for (const NamedParameter& named : module.parameters) {
      if (ParameterState::of(named.parameter).is_frozen)
        options.skip.push_back(as_pattern(dotted(name, named.name)));
    }
  });
  save(model, path, options);
}

void load_lora(const Module& model, const std::string& path) {
  const LoraOptions stored = lora_in(path);
  const std::optional<LoraOptions> own = lora_of(model);
  if (own && (own->rank != stored.rank || own->alpha != stored.alpha || own->targets != stored.targets)) {
    fail<ValueError>(
        "load_lora: {} has {} adapters of rank {} and alpha {}, which differ from the model's adapters; load "
        "it into a model without adapters",
        path, stored.targets.size(), stored.rank, stored.alpha);
  }
  const std::vector<std::int64_t> frozen = frozen_parts(model);
  if (!own) add_adapters(model, stored);
  try {
    load(model, path, {.allow_missing = true});
  } catch (...) {
    if (!own) remove_adapters(model);
    set_frozen_parts(model, frozen);
    throw;
  }
}

}  // namespace tare::nn
