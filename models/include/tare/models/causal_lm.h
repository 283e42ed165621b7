// Language models of the GPT-2 and Llama families.
//
//   auto [model, tokenizer] = models::causal_lm("HuggingFaceTB/SmolLM2-135M-Instruct");
//   Tensor logits = nn::predict(model, pad_sequences({tokenizer.encode("The lighthouse keeper")}));
#pragma once

#include <tare/models/model.h>
#include <tare/nn/kv_cache.h>

namespace tare::models {

struct Decoder;

class TARE_API CausalLM : public Model {
 public:
  /// A LoRA adapter is loaded with its base model. What Tare does not implement is a ValueError that names
  /// it.
  explicit CausalLM(const Repository& model, const ModelOptions& options = {});

  /// From ids of [batch, time], which may have lengths, to the logits of each next token.
  Tensor forward(const Tensor& ids) const override;

  // For a decoding loop of your own, under NoGrad.

  /// One for each layer.
  std::vector<nn::KVCache> new_cache(std::int64_t capacity) const;
  /// The last hidden states of `ids`, which are at `positions` of the same shape. The cache holds what came
  /// before them, and takes them in.
  Tensor hidden_states(const Tensor& ids, const Tensor& positions, std::span<const nn::KVCache> cache) const;
  Tensor logits(const Tensor& hidden_states) const;

 private:
  explicit CausalLM(const std::shared_ptr<Origin>& origin);
  CausalLM(const std::shared_ptr<Origin>& origin, std::shared_ptr<const Decoder> decoder);

  std::shared_ptr<const Decoder> decoder_;
};

/// `model` is a folder or a hub name, as for Repository.
TARE_API Pretrained<CausalLM> causal_lm(const std::string& model, const ModelOptions& options = {});

}  // namespace tare::models
