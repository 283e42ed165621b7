// The CPU's convolution kernels.
#pragma once

#include "conv/op.h"

namespace tare {

/// Chooses one of the kernels below.
std::unique_ptr<Kernel> cpu_convolution(const Op& any, const Signature& signature);

/// Handles any convolution in float32 or float64, by im2col.
std::unique_ptr<Kernel> unfolded_convolution(const Convolution& op, DType dtype);

// The next two kernels support float32 and the 16-bit types.

/// Handles convolutions in which the numbers of groups, channels and filters are all equal.
std::unique_ptr<Kernel> depthwise_convolution(const Convolution& op, DType dtype);
inline constexpr std::int64_t most_depthwise_taps = 1024;
/// Handles 3x3 filters with one group, and with strides and dilations of 1.
std::unique_ptr<Kernel> winograd_convolution(const Convolution& op, DType dtype);

/// Handles the gradients of 1-D convolutions with long filters, in float32. Returns null for any other `op`.
std::unique_ptr<Kernel> long_filter_gradient(const Convolution& op);

/// Runs on oneDNN, in float32 only. oneDNN's bfloat16 kernels read channels in pairs, which lets NaN leak
/// into the neighbouring pixel.
std::unique_ptr<Kernel> onednn_convolution(const Convolution& op, bool has_bias);

}  // namespace tare
