// Rotary position embeddings (RoPE). They rotate each pair of features in a query or key by an angle that is
// proportional to its position.
//
//   const nn::RotaryEmbedding rotate(arange(time), nn::rotary_frequencies(64));
//   Tensor y = dot_product_attention(rotate(query), rotate(key), value, {.is_causal = true});
#pragma once

#include <tare/core/tensor.h>

namespace tare::nn {

/// Returns the standard frequencies, in radians per position, for a head of this many `features`. Feature
/// pair `i` gets the frequency `base^(-2 * i / features)`.
TARE_API std::vector<double> rotary_frequencies(std::int64_t features, double base = 10000);

/// Options for RotaryEmbedding.
struct RotaryOptions {
  /// Pairs adjacent features, as in GPT-J. Otherwise feature `i` is paired with feature `i + features / 2`,
  /// as in Llama.
  bool interleaved = false;
  DType dtype = float32;  ///< The type of the angles, float32 or float64.
};

/// Holds the sines and cosines for a set of positions, and applies them to queries and keys. It has no
/// parameters, so construct one for each forward pass and use it in all layers.
class TARE_API RotaryEmbedding {
 public:
  /// Computes the rotations for `positions`, of shape `[time]` or `[batch, time]`.
  RotaryEmbedding(const Tensor& positions, const std::vector<double>& frequencies,
                  const RotaryOptions& options = {});

  /// Returns `x` rotated. Its shape must be `[batch, time, heads, features]`, with two features per
  /// frequency.
  Tensor operator()(const Tensor& x) const;

 private:
  bool interleaved_;
  Tensor cosines_, sines_;
};

}  // namespace tare::nn
