#pragma once

#include <tare/models/generate.h>

#include <set>

namespace tare::models {

/// Picks each next token on the host, by the rules of transformers and in their order.
class Sampler {
 public:
  /// Checks the options, and takes from the model what they leave open.
  Sampler(const CausalLM& model, const GenerateOptions& options);

  /// `seen` are the distinct tokens of the sequence so far. The logits are overwritten.
  std::int64_t pick(std::span<float> logits, const std::set<std::int64_t>& seen) const;

  Ids stop_tokens;

 private:
  std::int64_t draw(std::span<const float> logits, float best) const;

  double temperature_, top_p_, repetition_penalty_ = 1;
  std::optional<std::int64_t> top_k_;
};

}  // namespace tare::models
