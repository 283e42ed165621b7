// Generates the CUDA source of fused kernels.
#pragma once

#include "fused/op.h"

namespace tare::cuda {

/// The name contains "tare", so that tools such as compute-sanitizer can select all of Tare's kernels with
/// one filter.
inline constexpr const char* fused_kernel_name = "tare_fused";

/// Returns how many adjacent positions a thread handles at once: 16 bytes' worth if the shape allows, and
/// otherwise 1.
int run_width(const Fused& op, const Signature& signature);

/// Returns the CUDA C++ source of the op's kernel, which takes FusedArguments. The source does not depend on
/// the size of the first axis, so all batch sizes with the same run_width() share one kernel.
std::string fused_source(const Fused& op, const Signature& signature);

}  // namespace tare::cuda
