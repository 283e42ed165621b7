// The keys and values that one layer of causal attention has seen, for generating a token at a time. They are
// written in place, at positions that a tensor gives, so a compiled step serves for every token.
//
//   nn::KVCache cache(256);
//   Tensor y = cache.attend(query, key, value, positions);
#pragma once

#include <tare/core/tensor.h>

namespace tare::nn {

/// A handle. Its first use fixes the batch size, and takes the memory for all positions.
class TARE_API KVCache {
 public:
  explicit KVCache(std::int64_t capacity);

  /// Stores the keys and values at `positions`, integers of [batch, time]. Each query then attends to all
  /// that is stored up to its own position, so sequences of a batch may be at different positions, and going
  /// back forgets what came later. The other arguments are those of dot_product_attention(), without lengths
  /// or gradients. A position beyond the capacity is an IndexError.
  Tensor attend(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& positions,
                std::optional<double> scale = {}) const;

  std::int64_t capacity() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tare::nn
