// Collectives through which gradients flow. With one replica they return their argument.
//
// Every replica holds the result and differentiates its own share of it, so the gradient of an all-reduce is
// another all-reduce.
#pragma once

#include <tare/core/tensor.h>

#include "replica/collectives.h"

namespace tare {

/// Returns all replicas' tensors joined along the first axis, with their lengths.
Tensor gather_from_replicas(const Tensor& x);
/// Broadcasts the tensor of replica `root` to all replicas.
Tensor value_of_replica(int root, const Tensor& x);

}  // namespace tare
