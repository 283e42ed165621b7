#pragma once

#include "conv/op.h"

namespace tare {

std::unique_ptr<Kernel> cpu_convolution(const Op& any, const Signature& signature);

/// For any convolution in float32 or float64.
std::unique_ptr<Kernel> unfolded_convolution(const Convolution& op, DType dtype);

// These two take float32 and the 16-bit types.

/// As many groups as channels and filters.
std::unique_ptr<Kernel> depthwise_convolution(const Convolution& op, DType dtype);
inline constexpr std::int64_t most_depthwise_taps = 1024;
/// 3 x 3 taps, one group, and strides and dilations of 1.
std::unique_ptr<Kernel> winograd_convolution(const Convolution& op, DType dtype);

/// float32. Null unless `op` is a gradient along a sequence, for a filter of many taps.
std::unique_ptr<Kernel> long_filter_gradient(const Convolution& op);

/// float32, on oneDNN. Its bfloat16 kernels read channels in pairs, and let NaN into the neighbouring pixel.
std::unique_ptr<Kernel> onednn_convolution(const Convolution& op, bool has_bias);

}  // namespace tare
