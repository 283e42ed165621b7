// A KV cache holds the past keys and values of one causal attention layer, for generating one token at a
// time. New entries are written in place at positions given by a tensor, so one compiled step works for every
// token.
//
//   nn::KVCache cache(256);
//   Tensor y = cache.attend(query, key, value, positions);
#pragma once

#include <tare/core/tensor.h>

namespace tare::nn {

/// The cached keys and values of one attention layer. A KVCache is a handle, so a copy shares the entries.
/// The first call of attend() fixes the batch size, and allocates memory for the full capacity.
class TARE_API KVCache {
 public:
  /// Creates a cache with room for `capacity` positions in each sequence.
  explicit KVCache(std::int64_t capacity);

  /// Stores `key` and `value` at `positions`, and returns each query's attention over all stored entries up
  /// to and including its own position.
  ///
  /// `positions` holds integers of shape `[batch, time]`. The sequences of a batch may be at different
  /// positions, and returning to an earlier position discards the entries after it. A position beyond the
  /// capacity throws an IndexError.
  ///
  /// The other arguments are as for dot_product_attention(), with tensors of shape
  /// `[batch, time, heads, features]`. They must not be padded batches or need gradients.
  Tensor attend(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& positions,
                std::optional<double> scale = {}) const;

  /// Returns the number of positions that the cache can hold for each sequence.
  std::int64_t capacity() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tare::nn
