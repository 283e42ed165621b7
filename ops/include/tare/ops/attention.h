// Scaled dot-product attention as one op. It never stores the weights, so its memory is linear in the
// lengths, and it skips what causality, padding or the mask hides.
//
//   // [batch, targets, heads, features] and twice [batch, sources, key heads, features]
//   Tensor y = dot_product_attention(query, key, value, {.is_causal = true});
#pragma once

#include <tare/core/tensor.h>

#include <optional>

namespace tare {

/// The bias and the mask broadcast to [batch, heads, targets, sources].
struct DotProductAttentionOptions {
  Tensor bias = {};                  ///< Is added to the scaled scores.
  Tensor mask = {};                  ///< Bool, true to attend.
  bool is_causal = false;            ///< Query i attends to sources 0 to i.
  std::optional<double> scale = {};  ///< 1 / sqrt(features) if absent.
  double dropout = 0;                ///< Of the weights, whether in training or not.
};

/// softmax(scale * query key + bias) value for each head, as [batch, targets, heads, features of the values].
/// With fewer key heads than heads, each serves a group of neighbouring heads. Padded keys and values are
/// left out, and a query with nothing left to attend to gives 0.
TARE_API Tensor dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                      const DotProductAttentionOptions& options = {});

}  // namespace tare
