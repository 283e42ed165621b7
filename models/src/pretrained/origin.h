// The files that a model was loaded from, and what saving needs to know of them.
#pragma once

#include <tare/models/model.h>
#include <tare/nn/weights.h>

#include <set>

#include "families/network.h"

namespace tare::models {

inline constexpr const char *config_file = "config.json", *generation_file = "generation_config.json",
                            *weights_file = "model.safetensors", *adapter_config_file = "adapter_config.json",
                            *adapter_weights_file = "adapter_model.safetensors";
/// peft puts it before each name.
inline constexpr const char* adapter_prefix = "base_model.model";

/// A safetensors file, or the index of several.
struct StoredWeights {
  StoredWeights() = default;
  StoredWeights(std::string path, const std::string& prefix);

  /// The tensor that a model of this layout knows by `name`, if there is one.
  const nn::TensorInfo* find(const std::string& name, const FileLayout& layout) const;
  /// With the name of each tensor in the model, and without what the model has no use for.
  nn::LoadOptions options_for(const nn::Module& model, const FileLayout& layout) const;

  std::string path;
  nn::WeightsInfo info;

 private:
  std::optional<std::string> name_in_model(std::string_view name, const FileLayout& layout) const;

  std::size_t prefix_size_ = 0;
  std::set<std::string> roots_;  // The first part of each name after that prefix.
};

struct Origin {
  enum class Kind : bool { encoder, decoder };

  /// Reads the configs, but fetches no weights.
  Origin(const Repository& model, const ModelOptions& options);
  static Origin& of(const Model& model) { return *model.origin_; }

  /// A ValueError if it is not of a known family.
  Kind kind() const;
  void require(Kind wanted) const;
  /// Fetches the weights, and reads their headers. With `config_only` it has only those of an adapter.
  void open_weights();
  /// Into `model`, which has the layers of `network`. `replaced` are layers of the files that it does not
  /// take.
  void load(Model& model, const Network& network, const std::vector<std::string>& replaced = {});
  /// The adapter's own if it has one.
  const Tokenizer& load_tokenizer();

  ModelOptions options;
  Repository repository;
  std::optional<Config> adapter_config;
  Repository base;  ///< Another than `repository` only for an adapter.
  Config config;
  std::optional<Config> generation_config;
  StoredWeights weights;
  std::optional<StoredWeights> adapter_weights;
  std::optional<Tokenizer> tokenizer;

  FileLayout layout;
  std::int64_t max_positions = 0;
  nn::LoadOptions load_options;
  std::string base_name;  ///< As an adapter is to refer to it from any working directory.
};

// In peft.cpp.

/// The hub name or the folder that an adapter was trained on.
std::string base_of(const Config& adapter);
/// Returns the digest of its weights.
std::uint64_t load_adapter(const Model& model, const Origin& origin,
                           const std::vector<std::string>& replaced);
void save_adapter(const Model& model, const std::string& folder, const std::string& base);

/// The pattern for all that is in each of these layers.
std::vector<std::string> contents_of(const std::vector<std::string>& layers);

}  // namespace tare::models
