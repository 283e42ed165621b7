// A small batch times a large matrix waits for that matrix to come from memory, and a library copies it
// before it multiplies. This does both at once: each block arrives while the one before it is in use.
#pragma once

#include "matmul/op.h"

namespace tare {

/// Whether multiply_few_rows() can do it, and is the faster.
bool has_few_rows(const Gemm& problem);
void multiply_few_rows(const Gemm& problem, const float* a, const float* b, float* c);

}  // namespace tare
