#pragma once

#include "attention/library.h"
#include "libraries/cudnn_plan.h"

namespace tare::cuda {

/// The deterministic backward pass keeps two bytes for each score, so it takes a large batch in equal parts.
std::int64_t samples_at_once(const LibraryAttention& op, const Signature& signature);

/// For so many samples. Its tensors are the op's inputs and outputs. The backward pass adds room for as many
/// bytes as the statistics, and the number 1. Then come the scale and, if it is causal, the score of a hidden
/// source.
PlanRequest attention_request(const LibraryAttention& op, const Signature& signature);

}  // namespace tare::cuda
