// Choosing how cuDNN runs an operation of its graph API. This touches no GPU, so it can be done for a card
// that is only described.
#pragma once

#include <optional>
#include <variant>

#include <tare/core/op.h>

#include "libraries/cudnn_descriptor.h"

namespace tare::cuda {

/// The GPU of a handle, or a finalised DEVICEPROP descriptor.
using PlanTarget = std::variant<cudnnHandle_t, Descriptor>;

/// The tensors of an operation are numbered in order.
inline constexpr std::int64_t first_tensor_id = 1;

struct Plan {
  Descriptor plan;
  std::size_t workspace_bytes;
};

cudnnDataType_t cudnn_type(DType dtype);
/// For a contiguous tensor of four axes, channels last.
Descriptor describe_tensor(const TensorSpec& spec, std::int64_t id);

/// The first engine, in the order of cuDNN's heuristics, that is deterministic, keeps the precision of
/// its type and needs no more workspace than `limit`. Tensor cores make TF32 of float32. `what` is for the
/// log.
std::optional<Plan> first_plan(const std::string& what, const Descriptor& operation,
                               bool refuses_tensor_cores, std::size_t limit, const PlanTarget& target);

}  // namespace tare::cuda
