// Most products in training have one short side: the batch, or a layer's width. A library tuned for large ones
// copies both operands first, which such a product is too short to repay. This copies only the right one, a
// block at a time, and its threads never meet.
#pragma once

#include "matmul/op.h"

namespace tare {

/// Whether narrow_gemm() is the faster.
bool is_narrow(const Gemm& problem);
void narrow_gemm(const Gemm& problem, const float* a, const float* b, float* c, int threads);

}  // namespace tare
