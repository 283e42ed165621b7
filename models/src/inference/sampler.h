#pragma once

#include <tare/models/generate.h>

#include <set>

namespace tare::models {

/// Picks each next token on the CPU, applying the same rules in the same order as transformers.
class Sampler {
 public:
  /// Validates the options, and fills in any that are unset from the model's config.
  Sampler(const CausalLM& model, const GenerateOptions& options);

  /// Returns the next token. `seen` holds the distinct tokens of the sequence so far. Overwrites `logits`.
  std::int64_t pick(std::span<float> logits, const std::set<std::int64_t>& seen) const;

  Ids stop_tokens;

 private:
  std::int64_t draw(std::span<const float> logits, float best) const;

  double temperature_, top_p_, repetition_penalty_ = 1;
  std::optional<std::int64_t> top_k_;
};

}  // namespace tare::models
