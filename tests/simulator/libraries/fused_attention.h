// Which graphs cuDNN takes for attention.
#pragma once

#include <optional>

#include "simulator/libraries/fusion.h"

namespace tare::simulator {

struct FusedAttention {
  bool backward;
  cudaDataType type;
  std::int64_t heads;  ///< Of the queries, in the whole batch.
  std::int64_t queries, keys, head_size;
};

/// Empty unless the graph has attention's products and softmax, on tensors that cuDNN's kernels can address.
std::optional<FusedAttention> as_attention(const Fusion& fusion);

}  // namespace tare::simulator
