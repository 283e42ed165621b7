// Two-dimensional convolution and its gradients, from the definition.
#pragma once

#include "simulator/libraries/operand.h"

namespace tare::simulator {

/// Indices of a convolution's tensors. The gradient of one takes its place.
enum Tensor : std::uint8_t { tensor_x, tensor_w, tensor_y };

struct Convolution {
  /// With axes (N, C, H, W), (K, C / groups, R, S) and (N, K, P, Q).
  std::array<Operand, 3> tensors;
  /// The one to compute from the other two: y is forward, x backward data and w backward filter.
  Tensor result = tensor_y;
  /// The padding at the far end only shows in the size of y.
  std::array<std::int64_t, 2> padding{}, stride{}, dilation{};
  bool flips_filter = false;

  Tensor left() const { return result == tensor_x ? tensor_w : tensor_x; }
  Tensor right() const { return result == tensor_y ? tensor_w : tensor_y; }
};

Values convolve(const Convolution& convolution, cudaDataType compute_type, const Values& left,
                const Values& right);

}  // namespace tare::simulator
