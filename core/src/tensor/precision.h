#pragma once

#include <tare/core/precision.h>

namespace tare {

inline bool is_mixed(PrecisionPolicy precision) { return precision >= PrecisionPolicy::mixed_bfloat16; }

/// Whether these are float32 and the 16-bit type of the current precision, in either order.
bool are_mixed(DType a, DType b);

/// The opposite of lowered().
Tensor raised(const Tensor& x);

inline bool tf32_is_allowed() { return current_precision() == PrecisionPolicy::tf32; }

}  // namespace tare
