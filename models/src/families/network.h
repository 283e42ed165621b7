// What the families are built from.
#pragma once

#include <tare/nn/embedding.h>
#include <tare/nn/layers.h>
#include <tare/nn/normalization.h>

#include <map>

#include "basics/config.h"

namespace tare::models {

/// No model has more, and building them takes time.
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

/// How a model lies in the files of transformers.
struct FileLayout {
  std::string architecture;  ///< The class that loads it there.
  std::string task;          ///< In peft's words.
  std::string backbone;      ///< The prefix of all but the head. Files and models without a head omit it.
  bool has_head = true;
  std::vector<std::string> transposed = {};  ///< Patterns for the matrices that are stored as [in, out].
  std::vector<std::string> aliases = {};     ///< The second names of tied weights.
  std::vector<std::string> fresh = {};       ///< Layers that the base model's file does not have.
  std::vector<std::string> trained = {};     ///< Layers that are saved in full with an adapter.
};

/// A whole model.
struct Network : Nested {
  /// Also refuses ids that are not [batch, time].
  void require_fit(const Tensor& ids) const;

  FileLayout layout;
  std::int64_t max_positions = 0;
};

/// By its name in transformers.
nn::Activation activation_of(const Config& config, const std::string& key, const std::string& otherwise);
/// A divisor of `features`.
std::int64_t heads_of(const Config& config, const std::string& key, std::int64_t otherwise,
                      std::int64_t features);

/// The id that "pad_token_id" gives, if it is not null.
std::optional<std::int64_t> padding_id(const Config& config, std::optional<std::int64_t> otherwise);
/// As in PyTorch, the padding id gives its row like any other, but no gradient.
Tensor look_up(const nn::Embedding& table, const Tensor& ids, std::optional<std::int64_t> padding);

/// From [batch, time, features] to [batch, time, heads, features / heads].
Tensor in_heads(const Tensor& x, std::int64_t heads);
inline double while_training(double dropout) { return nn::Training::active() ? dropout : 0; }

}  // namespace tare::models
