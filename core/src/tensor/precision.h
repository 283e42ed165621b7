// How ops apply the current PrecisionPolicy.
#pragma once

#include <tare/core/precision.h>

namespace tare {

inline bool is_mixed(PrecisionPolicy precision) { return precision >= PrecisionPolicy::mixed_bfloat16; }

/// Returns whether `a` and `b` are float32 and the current policy's 16-bit type, in either order.
bool are_mixed(DType a, DType b);

/// Converts a tensor of the current policy's 16-bit type to float32, and returns any other tensor unchanged.
Tensor raised(const Tensor& x);

inline bool matmul_allows_tf32() { return current_precision() == PrecisionPolicy::tf32; }
inline bool convolution_allows_tf32() {
  return matmul_allows_tf32() || current_precision() == PrecisionPolicy::automatic;
}
/// Under a mixed policy, Tare's own recurrent kernels keep their state in float32 and multiply it in TF32.
inline bool recurrence_allows_tf32() { return current_precision() != PrecisionPolicy::full; }

}  // namespace tare
