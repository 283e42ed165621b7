#pragma once

#include "program/fused.h"

namespace tare::cuda {

/// CUDA C++ that defines the kernel `fused(FusedArguments)`. It leaves out the extent of the first axis, so
/// that batches of any size share it.
std::string fused_source(const Fused& op, const Signature& signature);

}  // namespace tare::cuda
