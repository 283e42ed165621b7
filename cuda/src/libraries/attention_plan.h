#pragma once

#include "attention/library.h"
#include "libraries/cudnn_plan.h"

namespace tare::cuda {

/// Returns how many samples one cuDNN call handles. The deterministic backward pass needs two bytes of
/// workspace for each score, so it splits a large batch into equal parts.
std::int64_t samples_at_once(const LibraryAttention& op, const Signature& signature);

/// Returns the request for samples_at_once() samples. The plan's tensors are, in order: the op's inputs and
/// outputs; in the backward pass, scratch space as large as the statistics, and the number 1; the scale; and,
/// if the op is causal, the score of a masked pair.
PlanRequest attention_request(const LibraryAttention& op, const Signature& signature);

}  // namespace tare::cuda
