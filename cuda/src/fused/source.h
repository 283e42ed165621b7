#pragma once

#include "fused/op.h"

namespace tare::cuda {

/// Tools that filter kernels by name, such as compute-sanitizer, find all of Tare's by "tare".
inline constexpr const char* fused_kernel_name = "tare_fused";

/// How many neighbouring positions a thread takes at once: 16 bytes' worth if the shape allows, else 1.
int run_width(const Fused& op, const Signature& signature);

/// CUDA C++ that defines that kernel, which takes FusedArguments. It leaves out the extent of the first axis,
/// so that batches of any size share it, if they have the same run_width().
std::string fused_source(const Fused& op, const Signature& signature);

}  // namespace tare::cuda
