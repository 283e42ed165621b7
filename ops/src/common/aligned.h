#pragma once

#include "tensor/impl.h"

namespace tare {

/// Returns `x`, copied if necessary so that it is contiguous and aligned to 16 bytes, as cuDNN requires.
inline Tensor aligned(const Tensor& x) { return spec_of(x).alignment() < 16 ? x.clone() : x.contiguous(); }

}  // namespace tare
