#pragma once

#include "conv/op.h"

namespace tare {

/// float32, on oneDNN.
std::unique_ptr<Kernel> onednn_convolution(const Convolution& op, bool has_bias);

}  // namespace tare
