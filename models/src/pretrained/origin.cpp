#include "pretrained/origin.h"

#include <tare/nn/quantize.h>

#include <filesystem>

namespace tare::models {
namespace {

std::optional<Config> config_in(const Repository& model, const std::string& file) {
  const std::optional<std::string> path = model.find(file);
  return path ? std::optional<Config>(*path) : std::nullopt;
}

/// Returns the repository of the base model. As in transformers, if a folder holds both an adapter and a
/// whole model, that model is the adapter's base.
Repository base_repository(const Repository& model, const std::optional<Config>& adapter) {
  if (!adapter || model.find(config_file)) return model;
  try {
    return Repository(base_of(*adapter));
  } catch (const FileError& error) {
    refuse<FileError>("{} is a LoRA adapter, whose base model cannot be found: {}", model.name(),
                      error.what());
  }
}

std::string fetch_weights(const Repository& model) {
  if (const auto single = model.find(weights_file)) return *single;
  const auto index = model.find("model.safetensors.index.json");
  if (!index) {
    if (std::filesystem::exists(std::filesystem::path(model.name()) / "pytorch_model.bin"))
      refuse<FileError>(
          "{} has only pytorch_model.bin, a pickle that Tare cannot read; convert it to safetensors with "
          "save_pretrained() in transformers",
          model.name());
    return model.file(weights_file);  // This throws, and says why the file is missing.
  }
  std::set<std::string> shards;
  for (const auto& [tensor, file] : Config(*index).get<std::map<std::string, std::string>>("weight_map", {}))
    shards.insert(file);
  for (const std::string& shard : shards) {
    if (shard.find('/') != std::string::npos)
      refuse<FileError>("{}: it lists '{}', expected a file in its own folder", *index, shard);
  }
  for (const std::string& shard : shards) model.file(shard);
  return *index;
}

}  // namespace

Origin::Origin(const Repository& model, const ModelOptions& options)
    : options(options),
      repository(model),
      adapter_config(config_in(model, adapter_config_file)),
      base(base_repository(model, adapter_config)),
      config(base.file(config_file)),
      base_name(std::filesystem::is_directory(base.name()) ? std::filesystem::canonical(base.name()).string()
                                                           : base.name()) {
  const std::optional<double> dropout = options.dropout;
  if (dropout && !(*dropout >= 0 && *dropout < 1))
    refuse<ValueError>("got a dropout of {}, expected at least 0 and below 1", *dropout);
  config.forced_dropout = dropout;
  if (adapter_config) adapter_config->forced_dropout = dropout;
}

Origin::Kind Origin::kind() const {
  const auto type = config.get<std::string>("model_type", "");
  if (type == "gpt2" || type == "llama") return Kind::decoder;
  if (type == "bert" || type == "distilbert" || type == "roberta") return Kind::encoder;
  config.refuse_option("model_type", "; the supported types are gpt2, llama, bert, distilbert and roberta");
}

void Origin::require(Kind wanted) const {
  if (kind() != wanted) {
    refuse<ValueError>("{} is {}", repository.name(),
                       wanted == Kind::decoder
                           ? "an encoder, which embeds and classifies but does not generate text"
                           : "a language model, which generates text; it is not an encoder");
  }
  config.require("quantization_config");
  config.require("pruned_heads");
  config.require("is_causal", wanted == Kind::decoder);
}

void Origin::open_weights() {
  if (!options.config_only) weights = StoredWeights(fetch_weights(base), "");
  if (adapter_config)
    adapter_weights.emplace(repository.file(adapter_weights_file), std::string(adapter_prefix) + '.');
}

void Origin::load(Model& model, const Network& network, const std::vector<std::string>& replaced) {
  layout = network.layout;
  max_positions = network.max_positions;
  // Infer the layers' shapes first, so that loading checks the file against the config.
  model.summary({1, 1}, int64);
  if (options.quantize) {
    model.freeze();
    for (const std::string& layer : layout.trained) model.unfreeze(layer);
    nn::quantize(model);
  }
  if (options.config_only) {
    const auto type = config.get("dtype", config.get<std::string>("torch_dtype", ""));
    nn::assume_weights(model, type == "bfloat16" ? bfloat16 : type == "float16" ? float16 : float32);
    if (adapter_config) load_adapter(model, *this, replaced);
    return;
  }
  load_options = weights.options_for(model, layout);
  for (const auto& layers : {layout.fresh, replaced})
    std::ranges::copy(contents_of(layers), std::back_inserter(load_options.skip));
  std::uint64_t digest = nn::load(model, weights.path, load_options).digest;
  if (adapter_config) digest += load_adapter(model, *this, replaced);
  // Checkpoints store the model's description. A digest of the weights and the config in that description
  // stops a run from resuming with a different model that has the same layers.
  for (const unsigned char byte : config.json.dump()) digest = (digest ^ byte) * 0x100000001B3;  // FNV-1a
  model.describe(fmt::format("from {:016x}{}", digest, options.quantize ? " in 8 bits" : ""));
}

const Tokenizer& Origin::load_tokenizer() {
  const bool has_own = adapter_config && (repository.find("tokenizer.json") || repository.find("vocab.txt") ||
                                          repository.find("vocab.json"));
  return tokenizer.emplace(has_own ? repository : base);
}

std::int64_t Model::max_positions() const { return origin_->max_positions; }

bool is_causal_lm(const Repository& model) { return Origin(model, {}).kind() == Origin::Kind::decoder; }

}  // namespace tare::models
