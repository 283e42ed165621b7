// Origin, which loads a model's files and remembers what save() needs to know about them.
#pragma once

#include <tare/models/model.h>
#include <tare/nn/weights.h>

#include <set>

#include "families/network.h"

namespace tare::models {

inline constexpr const char *config_file = "config.json", *generation_file = "generation_config.json",
                            *weights_file = "model.safetensors", *adapter_config_file = "adapter_config.json",
                            *adapter_weights_file = "adapter_model.safetensors";
/// peft adds this prefix to every tensor's name.
inline constexpr const char* adapter_prefix = "base_model.model";

/// A safetensors file or an index of shards. It maps the stored tensor names to the names in a model.
struct StoredWeights {
  StoredWeights() = default;
  StoredWeights(std::string path, const std::string& prefix);

  /// Returns the stored tensor that a model with this layout calls `name`, or null.
  const nn::TensorInfo* find(const std::string& name, const FileLayout& layout) const;
  /// Returns load options that rename the stored tensors to the model's names, and skip those it does not
  /// use.
  nn::LoadOptions options_for(const nn::Module& model, const FileLayout& layout) const;

  std::string path;
  nn::WeightsInfo info;

 private:
  std::optional<std::string> name_in_model(std::string_view name, const FileLayout& layout) const;

  std::size_t prefix_size_ = 0;
  std::set<std::string> roots_;  // The first component of each tensor's name, after the prefix.
};

struct Origin {
  enum class Kind : bool { encoder, decoder };

  /// Reads the configs, but fetches no weights.
  Origin(const Repository& model, const ModelOptions& options);
  static Origin& of(const Model& model) { return *model.origin_; }

  /// Throws a ValueError if the model's family is not supported.
  Kind kind() const;
  void require(Kind wanted) const;
  /// Fetches the weight files and reads their headers. With `config_only`, only an adapter's file is fetched.
  void open_weights();
  /// Loads the weights into `model`, which has the layers of `network`. The layers in `replaced` are new, so
  /// their stored weights are skipped.
  void load(Model& model, const Network& network, const std::vector<std::string>& replaced = {});
  /// Loads the adapter's tokenizer if it has one, and otherwise the base model's.
  const Tokenizer& load_tokenizer();

  ModelOptions options;
  Repository repository;
  std::optional<Config> adapter_config;
  Repository base;  ///< The base model. It differs from `repository` only for an adapter.
  Config config;
  std::optional<Config> generation_config;
  StoredWeights weights;
  std::optional<StoredWeights> adapter_weights;
  std::optional<Tokenizer> tokenizer;

  FileLayout layout;
  std::int64_t max_positions = 0;
  nn::LoadOptions load_options;
  std::string base_name;  ///< The base model's hub name or absolute path, for a saved adapter to refer to.
};

// In peft.cpp.

/// Returns the hub name or folder of the model that an adapter was trained on.
std::string base_of(const Config& adapter);
/// Adds the adapter's layers to the model and loads them. Returns the digest of the adapter's weights.
std::uint64_t load_adapter(const Model& model, const Origin& origin,
                           const std::vector<std::string>& replaced);
void save_adapter(const Model& model, const std::string& folder, const std::string& base);

/// Returns a shell pattern for each layer, which matches everything inside that layer.
std::vector<std::string> contents_of(const std::vector<std::string>& layers);

}  // namespace tare::models
