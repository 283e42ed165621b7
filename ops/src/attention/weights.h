// Attention built from simpler ops, for callers that need the attention weights.
#pragma once

#include <tare/ops/attention.h>

namespace tare {

/// Returns the options with the bias and the mask reshaped to four axes. Throws unless the options suit
/// scores of this shape and type.
DotProductAttentionOptions checked_options(DotProductAttentionOptions options, const Shape& scores,
                                           DType dtype);

/// Returns the softmax of `scores`, which is [batch, heads, targets, sources], over the keys that the mask,
/// causality and the lengths allow. Either lengths tensor may be undefined.
Tensor attention_weights(const Tensor& scores, const Tensor& key_lengths, const Tensor& value_lengths,
                         const DotProductAttentionOptions& options);

struct WeightedAttention {
  Tensor output, weights;
};

/// Computes dot_product_attention(), and also returns the weights before dropout. The caller must have set
/// the padding to 0. If `drop` is given, it is applied to the weights instead of a fresh dropout().
WeightedAttention weighted_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                     const DotProductAttentionOptions& options,
                                     const std::function<Tensor(const Tensor&)>& drop = {});

}  // namespace tare
