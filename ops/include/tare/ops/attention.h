// Scaled dot-product attention as one fused op. The op does not store the attention weights, so its memory
// grows linearly with the sequence length. It also skips the blocks of keys that causality, padding or the
// mask hides.
//
//   // The query is [batch, targets, heads, features]. The key and value are
//   // [batch, sources, key heads, features].
//   Tensor y = dot_product_attention(query, key, value, {.is_causal = true});
#pragma once

#include <tare/core/tensor.h>

#include <optional>

namespace tare {

/// Options of dot_product_attention(). The bias and the mask broadcast to [batch, heads, targets, sources].
struct DotProductAttentionOptions {
  Tensor bias = {};                  ///< An optional tensor that is added to the scaled scores.
  Tensor mask = {};                  ///< An optional bool tensor, true where a query may attend to a key.
  bool is_causal = false;            ///< If true, query i attends only to keys 0 to i.
  std::optional<double> scale = {};  ///< The factor for the scores. The default is `1 / sqrt(features)`.
  /// The dropout rate for the attention weights. It always applies, so pass 0 outside training. The op draws
  /// the same random numbers that dropout() would draw for the whole tensor of weights, on any device and
  /// however the batch is split.
  double dropout = 0;
};

/// Computes `softmax(scale * query * transpose(key) + bias) * value` for each head, where the products are
/// matrix products.
///
/// `query` is [batch, targets, heads, features], where targets is the number of queries. `key` and `value`
/// are [batch, sources, key heads, features], where sources is the number of keys. Note that PyTorch puts the
/// heads before the time axis. The values may have a different number of features, and the result is
/// [batch, targets, heads, value features].
///
/// The number of key heads must divide the number of heads. With fewer key heads, each one serves a group of
/// neighbouring query heads (grouped-query attention). Padded keys and values are ignored, and a query with
/// no key left to attend to gives 0.
///
/// The op processes the keys in blocks, and the backward pass recomputes the weights. It needs memory for
/// every pair of query and key only in these cases:
///
/// - The bias needs a gradient and differs from query to query.
/// - A head has more than 256 features, on a GPU.
/// - The batch is split among replicas or micro-batches, and its samples are not on the first axis.
/// - Second derivatives are computed.
TARE_API Tensor dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                      const DotProductAttentionOptions& options = {});

}  // namespace tare
