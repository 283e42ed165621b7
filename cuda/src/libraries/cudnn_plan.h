// Choosing how cuDNN runs a convolution. This touches no GPU, so it can be done for a card that is only
// described.
#pragma once

#include <optional>
#include <variant>

#include "conv/op.h"
#include "libraries/cudnn_descriptor.h"

namespace tare::cuda {

/// The GPU of a handle, or a finalised DEVICEPROP descriptor.
using PlanTarget = std::variant<cudnnHandle_t, Descriptor>;

/// What the plan calls x, w and y.
inline constexpr std::int64_t tensor_ids[] = {'x', 'w', 'y'};

struct ConvolutionPlan {
  Descriptor plan;
  std::size_t workspace_bytes;
};

/// With uneven padding, cuDNN offers only its naive engine for an input gradient. Such an op is given back
/// with the odd padding counted as part of larger images, from which the wanted gradient can be cut.
std::optional<Convolution> evenly_padded(const Convolution& op);

/// The first engine, in the order of cuDNN's heuristics, that is deterministic, keeps the precision of the
/// type and needs no more workspace than a copy of the tensors plus 16 MiB.
ConvolutionPlan plan_convolution(const Convolution& op, const Signature& signature, const PlanTarget& target);

}  // namespace tare::cuda
