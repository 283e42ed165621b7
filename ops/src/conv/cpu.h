#pragma once

#include "conv/op.h"

namespace tare {

/// For float32 or float64.
std::unique_ptr<Kernel> cpu_convolution(const Op& op, const Signature& signature);

/// float32. Null unless `op` is a gradient along a sequence, for a filter of many taps.
std::unique_ptr<Kernel> long_filter_gradient(const Convolution& op);

/// float32, on oneDNN.
std::unique_ptr<Kernel> onednn_convolution(const Convolution& op, bool has_bias);

}  // namespace tare
