#pragma once

#include "tensor/impl.h"

namespace tare {

/// `x` as cuDNN's layers want it: contiguous, from an address that is a multiple of 16.
inline Tensor aligned(const Tensor& x) { return spec_of(x).alignment() < 16 ? x.clone() : x.contiguous(); }

}  // namespace tare
