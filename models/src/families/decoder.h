// The interface between CausalLM and the networks of the GPT-2 and Llama families.
#pragma once

#include <tare/nn/kv_cache.h>
#include <tare/ops/attention.h>

#include "families/network.h"

namespace tare::models {

/// The positions of the tokens in a forward pass, and the KV cache of the tokens before them.
struct Context {
  Context in_layer(std::size_t layer) const {
    return {positions, cache.empty() ? cache : cache.subspan(layer, 1)};
  }

  Tensor attend(const Tensor& query, const Tensor& key, const Tensor& value, double dropout,
                std::optional<double> scale = {}) const {
    if (!cache.empty()) return cache[0].attend(query, key, value, positions, scale);
    return dot_product_attention(query, key, value,
                                 {.is_causal = true, .scale = scale, .dropout = while_training(dropout)});
  }

  Tensor positions;                         ///< [time], or with a cache [batch, time].
  std::span<const nn::KVCache> cache = {};  ///< Empty for a forward pass without a cache.
};

/// The network of a decoder-only language model.
struct Decoder : Network {
  virtual Tensor hidden_states(const Tensor& ids, const Context& context) const = 0;
  virtual std::size_t layers() const = 0;

  std::optional<nn::Dense> head;

 protected:
  void add_head(const nn::Embedding& tokens, bool is_tied) {
    head = add("lm_head", nn::Dense(tokens.weight().shape()[0],
                                    {.use_bias = false,
                                     .tied_weight = is_tied ? std::optional(tokens.weight()) : std::nullopt,
                                     .under_lora = nn::UnderLora::frozen}));
    if (is_tied) layout.aliases = {"lm_head.weight"};
  }
};

std::shared_ptr<const Decoder> make_gpt2(const Config& config);
std::shared_ptr<const Decoder> make_llama(const Config& config);

}  // namespace tare::models
