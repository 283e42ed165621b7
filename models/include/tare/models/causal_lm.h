// Pretrained language models of the GPT-2 and Llama families.
//
//   auto [model, tokenizer] = models::causal_lm("HuggingFaceTB/SmolLM2-135M-Instruct");
//   Tensor logits = nn::predict(model, pad_sequences({tokenizer.encode("The lighthouse keeper")}));
#pragma once

#include <tare/models/model.h>
#include <tare/nn/kv_cache.h>

namespace tare::models {

struct Decoder;

/// A pretrained decoder-only language model, whose config has the `model_type` "gpt2" or "llama". Load one
/// with causal_lm(), and produce text with generate().
class TARE_API CausalLM : public Model {
 public:
  /// Loads the model without its tokenizer. causal_lm() describes what is loaded and what is refused.
  explicit CausalLM(const Repository& model, const ModelOptions& options = {});

  /// Returns the logits of the next token at each position, as `[batch, time, vocabulary]`. `ids` has the
  /// shape `[batch, time]`, and may carry the lengths of padded sequences.
  Tensor forward(const Tensor& ids) const override;

  // The next three functions are for writing your own decoding loop. Call them under NoGrad.

  /// Returns an empty KV cache for each layer, with room for `capacity` tokens in each sequence. Throws a
  /// ValueError if `capacity` exceeds max_positions().
  std::vector<nn::KVCache> new_cache(std::int64_t capacity) const;
  /// Runs one decoding step, and returns the last layer's hidden states for `ids`. `positions` has the shape
  /// of `ids`, and gives each token's position in its sequence. `cache` comes from new_cache(). It must hold
  /// the keys and values of all earlier tokens, and this call adds those of `ids`. Call this function under
  /// NoGrad.
  Tensor hidden_states(const Tensor& ids, const Tensor& positions, std::span<const nn::KVCache> cache) const;
  /// Applies the output layer to a result of hidden_states(), and returns the logits of the next token.
  Tensor logits(const Tensor& hidden_states) const;

 private:
  explicit CausalLM(const std::shared_ptr<Origin>& origin);
  CausalLM(const std::shared_ptr<Origin>& origin, std::shared_ptr<const Decoder> decoder);

  std::shared_ptr<const Decoder> decoder_;
};

/// Loads a language model and its tokenizer. `model` is a folder or a hub name, as described for Repository.
///
/// If `model` is a LoRA adapter in peft's format, its base model is loaded too. Plain and rank-stabilised
/// adapters of linear layers are supported.
///
/// Throws a ValueError that names any model family, config option or adapter variant that Tare does not
/// implement. docs/reference/hub.md lists what is supported.
TARE_API Pretrained<CausalLM> causal_lm(const std::string& model, const ModelOptions& options = {});

}  // namespace tare::models
