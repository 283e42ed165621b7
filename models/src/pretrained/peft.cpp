// Loads and saves LoRA adapters in the file format of the peft library.
#include <tare/data/files.h>
#include <tare/nn/lora.h>

#include <cmath>
#include <filesystem>

#include "basics/own_file.h"
#include "pretrained/origin.h"

namespace tare::models {
namespace {

void require_plain_lora(const Config& config) {
  config.require("peft_type", "LORA");
  config.require("bias", "none");
  for (const char* key : {"use_dora", "use_qalora", "use_bdlora", "lora_bias"}) config.require(key, false);
  for (const char* key :
       {"rank_pattern", "alpha_pattern", "layer_replication", "target_parameters", "trainable_token_indices",
        "alora_invocation_tokens", "arrow_config", "kasa_config", "monteclora_config"})
    config.require(key);
  // The other ways to initialise an adapter also change the base model's weights.
  const Config::Json start = config.json.value("init_lora_weights", Config::Json(true));
  if (start.is_string() && start != "gaussian" && start != "eva" && start != "orthogonal")
    config.refuse_option("init_lora_weights");
}

void require_plain_layers(const Config& config, const StoredWeights& file, const FileLayout& layout) {
  for (const nn::TensorInfo& tensor : file.info.tensors) {
    if (tensor.name.find(".lora_embedding_") != std::string::npos)
      refuse<ValueError>("{}: Tare does not implement LoRA for embeddings, such as '{}'", file.path,
                         tensor.name);
  }
  // peft would untie such a layer: it would get its own weight, and the other layer would keep the original.
  if (layout.aliases.empty() || config.get("ensure_weight_tying", false)) return;
  for (const std::string& layer : config.get<std::vector<std::string>>("modules_to_save", {})) {
    if (layer.ends_with("lm_head") || layer.ends_with("embed_tokens") || layer.ends_with("wte"))
      config.refuse_option("modules_to_save",
                           ", which unties the embedding and lm_head; merge this adapter with peft");
  }
}

/// Returns the layers that have a tensor whose name ends in `ending`.
std::set<std::string> adapted_layers(const nn::LoadOptions& options, std::string_view ending) {
  std::set<std::string> layers;
  for (const auto& [in_file, name] : options.rename) {
    if (name.ends_with(ending)) layers.insert(name.substr(0, name.size() - ending.size()));
  }
  return layers;
}

bool is_in_adapter(const std::string& name, const FileLayout& layout) {
  return name.ends_with(".lora_A.weight") || name.ends_with(".lora_B.weight") ||
         std::ranges::any_of(layout.trained,
                             [&](const std::string& layer) { return name.starts_with(layer + '.'); });
}

}  // namespace

std::string base_of(const Config& adapter) {
  const auto name = adapter.get<std::string>("base_model_name_or_path", "");
  if (name.empty()) adapter.refuse_value("base_model_name_or_path", "a hub name or a folder");
  const auto revision = adapter.get<std::string>("revision", "");
  return revision.empty() ? name : name + '@' + revision;
}

std::uint64_t load_adapter(const Model& model, const Origin& origin,
                           const std::vector<std::string>& replaced) {
  const Config& config = origin.adapter_config.value();
  const StoredWeights& file = origin.adapter_weights.value();
  require_plain_lora(config);
  require_plain_layers(config, file, origin.layout);
  nn::LoadOptions options = file.options_for(model, origin.layout);
  options.allow_missing = true;
  std::ranges::copy(contents_of(replaced), std::back_inserter(options.skip));
  const std::set<std::string> targets = adapted_layers(options, ".lora_A.weight");
  if (targets.empty() || targets != adapted_layers(options, ".lora_B.weight"))
    refuse<FileError>("{}: expected a lora_A and a lora_B for each adapted layer of {}", file.path,
                      origin.base.name());

  const std::int64_t rank = config.count("r", 8);
  const double boost = config.get("use_rslora", false) ? std::sqrt(static_cast<double>(rank)) : 1;
  nn::add_lora(model, {rank,
                       config.positive("lora_alpha", 8) * boost,
                       config.dropout("lora_dropout", 0),
                       {targets.begin(), targets.end()}});
  return origin.options.config_only ? 0 : nn::load(model, file.path, options).digest;
}

void save_adapter(const Model& model, const std::string& folder, const std::string& base) {
  const Origin& origin = Origin::of(model);
  const nn::LoraOptions lora = nn::lora_of(model).value();
  nn::SaveOptions options{.metadata = {{"format", "pt"}},
                          .layout = nn::Layout::pytorch,
                          .rename = {{"", adapter_prefix}},
                          .skip = origin.layout.aliases};
  for (const nn::NamedParameter& named : model.parameters()) {
    if (!is_in_adapter(named.name, origin.layout)) options.skip.push_back(named.name);
  }
  // The labels go in the metadata, because peft's config has no field for them, and writing a config.json
  // would make transformers look for a whole model.
  if (origin.layout.task == "SEQ_CLS") options.metadata["id2label"] = origin.config.json["id2label"].dump();
  nn::save(model, own_file(folder, adapter_weights_file), options);

  const std::size_t at = std::filesystem::path(base).is_absolute() ? std::string::npos : base.find('@');
  const bool is_whole = lora.alpha == std::floor(lora.alpha) && lora.alpha < INT32_MAX;
  using Json = Config::Json;
  const Json config{{"peft_type", "LORA"},
                    {"task_type", origin.layout.task},
                    {"base_model_name_or_path", base.substr(0, at)},
                    {"revision", at != std::string::npos ? Json(base.substr(at + 1)) : Json()},
                    {"r", lora.rank},
                    {"lora_alpha", is_whole ? Json(static_cast<std::int64_t>(lora.alpha)) : Json(lora.alpha)},
                    {"lora_dropout", lora.dropout},
                    {"target_modules", lora.targets},
                    {"modules_to_save", origin.layout.trained.empty() ? Json() : Json(origin.layout.trained)},
                    {"fan_in_fan_out", !origin.layout.transposed.empty()},
                    {"bias", "none"},
                    {"inference_mode", true}};
  data::write_file(own_file(folder, adapter_config_file), config.dump(2) + '\n');
}

}  // namespace tare::models
