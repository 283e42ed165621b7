#include "matmul/gemm.h"

#include <oneapi/dnnl/dnnl.h>

#include <Eigen/Core>
#include <atomic>

#include "host/parallel.h"
#include "matmul/few_rows.h"

namespace tare {
namespace {

template <int order>
using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, order>;

/// Calls `f` with the operand as an Eigen matrix of the right storage order.
template <class F>
void with_matrix(const double* data, const MatrixLayout& layout, std::int64_t rows, std::int64_t columns,
                 F f) {
  const Eigen::OuterStride<> stride(layout.leading);
  if (layout.transposed) {
    f(Eigen::Map<const Matrix<Eigen::ColMajor>, 0, Eigen::OuterStride<>>(data, rows, columns, stride));
  } else {
    f(Eigen::Map<const Matrix<Eigen::RowMajor>, 0, Eigen::OuterStride<>>(data, rows, columns, stride));
  }
}

}  // namespace

bool gemm(const Gemm& problem, const float* a, const float* b, float* c) {
  if (has_few_rows(problem)) {
    multiply_few_rows(problem, a, b, c);
    return true;
  }
  // Below this, moving the operands between the caches of cores costs more than a second core saves.
  constexpr std::int64_t least_shared = 1 << 21;
  const LibraryThreads threads(problem.m * problem.n * problem.k < least_shared ? 1 : thread_count());
  return dnnl_sgemm(problem.a.transposed ? 'T' : 'N', problem.b.transposed ? 'T' : 'N', problem.m, problem.n,
                    problem.k, 1, a, problem.a.leading, b, problem.b.leading,
                    problem.accumulate == Accumulate::yes ? 1 : 0, c, problem.c_leading) == dnnl_success;
}

bool gemm(const Gemm& problem, const double* a, const double* b, double* c) {
  std::atomic<bool> succeeded = true;
  parallel_for(problem.m, problem.n * problem.k / 8, [&](std::int64_t first, std::int64_t last) {
    Eigen::Map<Matrix<Eigen::RowMajor>, 0, Eigen::OuterStride<>> result(
        c + first * problem.c_leading, last - first, problem.n, Eigen::OuterStride<>(problem.c_leading));
    if (problem.accumulate == Accumulate::no) result.setZero();
    try {
      with_matrix(a + first * (problem.a.transposed ? 1 : problem.a.leading), problem.a, last - first,
                  problem.k, [&](const auto& left) {
                    with_matrix(b, problem.b, problem.k, problem.n,
                                [&](const auto& right) { result.noalias() += left * right; });
                  });
    } catch (const std::bad_alloc&) {
      succeeded = false;
    }
  });
  return succeeded;
}

}  // namespace tare
