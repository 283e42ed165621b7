// Batch normalisation in training and its gradients, from the definition.
#pragma once

#include "simulator/libraries/operand.h"

namespace tare::simulator {

struct BatchNorm {
  /// Indices of the tensors. Going backward, y and bias are the places of dy and dbias.
  enum Role : std::uint8_t {
    x,
    y,
    dx,
    scale,
    bias,
    dscale,
    mean,
    inverse_deviation,
    old_mean,
    old_variance,
    new_mean,
    new_variance,
    epsilon,
    average_factor,
    roles
  };

  bool backward = false;
  /// With axes (N, C, H, W). Those that the operation does not have are empty.
  std::array<Operand, roles> tensors;

  bool has(Role role) const { return tensors[role].count() > 0; }
};

/// Reads epsilon and the average factor from the host at once, checks the other pointers and queues the work.
cudaError_t submit_norm(const std::string& call, cudaStream_t stream, const BatchNorm& norm,
                        Workspace workspace);

}  // namespace tare::simulator
