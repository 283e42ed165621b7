// Building blocks that all the model families share.
#pragma once

#include <tare/nn/embedding.h>
#include <tare/nn/layers.h>
#include <tare/nn/normalization.h>

#include <map>

#include "basics/config.h"

namespace tare::models {

/// Bounds the time that a damaged config can spend building layers. No real model comes close.
inline constexpr std::int64_t most_layers = 1000;

/// A module whose layers have dotted names, so that it can mirror the nesting of a published file.
class Nested : public nn::Module {
 public:
  template <std::derived_from<nn::Module> Child>
  Child add(const std::string& name, Child child) {
    const std::size_t dot = name.find('.');
    if (dot == std::string::npos) return Module::add(name, std::move(child));
    const auto [group, is_new] = groups_.try_emplace(name.substr(0, dot));
    if (is_new) group->second = std::make_shared<Nested>(Module::add(group->first, Nested()));
    return group->second->add(name.substr(dot + 1), std::move(child));
  }

 private:
  std::map<std::string, std::shared_ptr<Nested>> groups_;
};

/// Describes how transformers stores a model in its files.
struct FileLayout {
  std::string architecture;  ///< The class in transformers that loads the model.
  std::string task;          ///< The `task_type` in peft.
  /// The name prefix of every layer but the head. Files and models without a head omit it.
  std::string backbone;
  bool has_head = true;
  std::vector<std::string> transposed = {};  ///< Patterns for the matrices that are stored as [in, out].
  std::vector<std::string> aliases = {};     ///< The duplicate names of tied weights.
  std::vector<std::string> fresh = {};       ///< Layers that the base model's file does not have.
  std::vector<std::string> trained = {};     ///< Layers that are saved in full with an adapter.
};

/// The base class of every family's network.
struct Network : Nested {
  /// Throws unless `ids` has the shape [batch, time], with from 1 to `max_positions` tokens.
  void require_fit(const Tensor& ids) const;

  FileLayout layout;
  std::int64_t max_positions = 0;
};

/// Returns the activation that the config names under `key`, using the names in transformers.
nn::Activation activation_of(const Config& config, const std::string& key, const std::string& otherwise);
/// Returns the number of heads under `key`, which must divide `features`.
std::int64_t heads_of(const Config& config, const std::string& key, std::int64_t otherwise,
                      std::int64_t features);

/// Returns "pad_token_id". The result is `otherwise` if the key is missing, and nothing if it is null.
std::optional<std::int64_t> padding_id(const Config& config, std::optional<std::int64_t> otherwise);
/// Looks up embeddings. As with PyTorch's `padding_idx`, the padding id's row is read but gets no gradient.
Tensor look_up(const nn::Embedding& table, const Tensor& ids, std::optional<std::int64_t> padding);

/// Reshapes [batch, time, features] to [batch, time, heads, features / heads].
Tensor in_heads(const Tensor& x, std::int64_t heads);
inline double while_training(double dropout) { return nn::Training::active() ? dropout : 0; }

}  // namespace tare::models
