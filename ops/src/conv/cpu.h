#pragma once

#include "conv/op.h"

namespace tare {

/// For float32 or float64.
std::unique_ptr<Kernel> cpu_convolution(const Op& op, const Signature& signature);

/// float32, on oneDNN.
std::unique_ptr<Kernel> onednn_convolution(const Convolution& op, bool has_bias);

}  // namespace tare
