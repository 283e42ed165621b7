// One row-major matrix product on the CPU: oneDNN or few_rows.h for float, Eigen for double. `problem.batch`
// is ignored.
#pragma once

#include "matmul/op.h"

namespace tare {

/// Returns false if the library failed, which it does only for want of memory.
bool gemm(const Gemm& problem, const float* a, const float* b, float* c);
bool gemm(const Gemm& problem, const double* a, const double* b, double* c);

}  // namespace tare
