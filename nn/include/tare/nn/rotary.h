// Rotary position embeddings, which turn each pair of a query's or a key's features by an angle that grows
// with its position. One object serves all the layers of a forward pass.
//
//   const nn::RotaryEmbedding rotate(arange(time), nn::rotary_frequencies(64));
//   Tensor y = dot_product_attention(rotate(query), rotate(key), value, {.is_causal = true});
#pragma once

#include <tare/core/tensor.h>

namespace tare::nn {

/// For each pair i of `features`, the radians per position: base to the power of -2 i / features.
TARE_API std::vector<double> rotary_frequencies(std::int64_t features, double base = 10000);

struct RotaryOptions {
  /// Pair neighbouring features, as GPT-J does. Otherwise each of the first half goes with its like in the
  /// second, as in Llama.
  bool interleaved = false;
  DType dtype = float32;  ///< Of the angles.
};

class TARE_API RotaryEmbedding {
 public:
  /// `positions` are [time] or [batch, time].
  RotaryEmbedding(const Tensor& positions, const std::vector<double>& frequencies,
                  const RotaryOptions& options = {});

  /// `x` is [batch, time, heads, features], with two features for each frequency.
  Tensor operator()(const Tensor& x) const;

 private:
  bool interleaved_;
  Tensor cosines_, sines_;
};

}  // namespace tare::nn
