// cuBLASLt: choosing an algorithm, and the product with its epilogue.
#include <algorithm>
#include <cmath>

#include "simulator/libraries/cublaslt_descriptors.h"

namespace tare::simulator {
namespace {

/// The manual names no figure, but kernels have faulted on less.
constexpr std::int64_t bias_alignment = 16;
/// A sum of at least this many terms is split in two, if the preference allows it.
constexpr std::int64_t split_length = 256;

/// One call's problem. It holds copies, as the descriptors may change once the call has returned.
struct Matmul {
  LtOperation operation;
  LtLayout a, b, c, d;

  std::int64_t k() const { return operation.transpose_a == CUBLAS_OP_N ? a.columns : a.rows; }
  cublasStatus_t check() const;
  /// Covers all that an algorithm is chosen for.
  std::uint64_t fingerprint() const;
};

cublasStatus_t Matmul::check() const {
  const auto fits = [](const LtLayout& layout, std::int32_t transpose, std::int64_t rows,
                       std::int64_t columns) {
    if (transpose != CUBLAS_OP_N) std::swap(rows, columns);
    return transpose >= CUBLAS_OP_N && transpose <= CUBLAS_OP_C && layout.rows == rows &&
           layout.columns == columns && is_valid(CUBLAS_OP_N, rows, columns, layout.leading);
  };
  const std::int64_t m = d.rows, n = d.columns;
  if (!fits(a, operation.transpose_a, m, k()) || !fits(b, operation.transpose_b, k(), n) ||
      !fits(c, CUBLAS_OP_N, m, n) || !fits(d, CUBLAS_OP_N, m, n) ||
      operation.scale != scale_type(operation.compute)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  if (operation.epilogue != CUBLASLT_EPILOGUE_DEFAULT && operation.epilogue != CUBLASLT_EPILOGUE_RELU &&
      operation.epilogue != CUBLASLT_EPILOGUE_BIAS && operation.epilogue != CUBLASLT_EPILOGUE_RELU_BIAS) {
    violation("cuBLASLt's epilogue " + std::to_string(operation.epilogue) + " is not simulated");
  }
  const bool has_types = operation.scale == CUDA_R_32F && a.type == b.type && c.type == d.type &&
                         is_supported(operation.compute, a.type, d.type) &&
                         (a.type != CUDA_R_16BF || is_ampere_or_later(current_device()));
  // cuBLASLt promises an algorithm for no problem, and says so in two ways. A single column gets this one.
  return has_types && m > 0 && n > 1 && k() > 0 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

std::uint64_t Matmul::fingerprint() const {
  std::uint64_t hash = 1;
  const auto mix = [&](auto... values) {
    ((hash = hash * 0x9e3779b97f4a7c15 + static_cast<std::uint64_t>(values)), ...);
  };
  mix(operation.compute, operation.transpose_a, operation.transpose_b, operation.epilogue);
  for (const LtLayout& layout : {a, b, c, d}) mix(layout.type, layout.rows, layout.columns, layout.leading);
  return hash;
}

cublasStatus_t read_matmul(Matmul& matmul, cublasLtHandle_t handle, void* operation, void* a, void* b,
                           void* c, void* d) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  check_lt_handle(handle);
  if (std::ranges::count(std::array{operation, a, b, c, d}, nullptr) > 0) return CUBLAS_STATUS_INVALID_VALUE;
  const auto layout = [](void* token) { return *Registry<LtLayout>::find(token); };
  matmul = {*Registry<LtOperation>::find(operation), layout(a), layout(b), layout(c), layout(d)};
  return matmul.check();
}

/// What a cublasLtMatmulAlgo_t holds. It is plain data, which callers may copy and keep.
struct Algorithm {
  std::uint64_t fingerprint, reduction, workspace_bytes;
  std::array<std::uint32_t, 4> alignments;  ///< It relies on all that it was promised.
  std::array<std::uint64_t, 3> unused{};
};

/// Best first, which puts the reductions that lose precision at the front.
std::vector<Algorithm> algorithms_for(const Matmul& matmul, const LtPreference& preference) {
  const auto& [operation, a, b, c, d] = matmul;
  if (d.rows == 1 || (operation.has_bias() && !is_aligned(operation.bias, bias_alignment))) return {};
  if (std::ranges::min(preference.alignments) < element_size(a.type)) return {};
  std::vector<Algorithm> found;
  const auto offer = [&](cublasLtReductionScheme_t reduction, std::uint64_t bytes) {
    if ((reduction & ~preference.reductions) != 0 || bytes > preference.workspace_bytes) return;
    found.push_back({matmul.fingerprint(), reduction, bytes, preference.alignments});
  };
  if (matmul.k() >= split_length) {
    offer(CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE, 2 * d.rows * d.columns * element_size(d.type));
    offer(CUBLASLT_REDUCTION_SCHEME_INPLACE, d.columns * sizeof(int));
    offer(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2 * d.rows * d.columns * sizeof(float));
  }
  offer(CUBLASLT_REDUCTION_SCHEME_NONE, 0);
  return found;
}

Values multiply(const Gemm& gemm, const Values& a, const Values& b, std::uint64_t reduction,
                cudaDataType output) {
  if (reduction == CUBLASLT_REDUCTION_SCHEME_NONE) return gemm.multiply(a, b, 0, gemm.k);
  const cudaDataType sum_type = settings().wide_sums ? CUDA_R_64F : CUDA_R_32F;
  const bool narrows = reduction != CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE && output != CUDA_R_32F;
  const cudaDataType type = narrows ? output : sum_type;
  Values sums = gemm.multiply(a, b, 0, gemm.k / 2);
  const Values rest = gemm.multiply(a, b, gemm.k / 2, gemm.k);
  for (std::size_t i = 0; i < sums.size(); ++i)
    sums[i] = round_to_type(sums[i], type) + round_to_type(rest[i], type);
  return sums;
}

struct MatmulArguments {
  double alpha, beta;
  std::array<const void*, 4> data;  ///< Of A, B, C and D.
  Workspace workspace;
};

cudaError_t submit_matmul(const Matmul& matmul, const Algorithm& algorithm, const MatmulArguments& arguments,
                          cudaStream_t stream) {
  const LtOperation& operation = matmul.operation;
  const double alpha = arguments.alpha, beta = arguments.beta;
  // As in BLAS, what a zero scales is left unread.
  const Gemm gemm{operation.compute, 1, matmul.d.rows, matmul.d.columns, alpha == 0 ? 0 : matmul.k()};
  const auto matrix = [&](int index, const char* role, const LtLayout& layout, std::int32_t transpose,
                          std::int64_t rows, std::int64_t columns) {
    Operand operand = matrices(role, arguments.data[index], layout.type,
                               static_cast<cublasOperation_t>(transpose), rows, columns, layout.leading);
    operand.alignment = std::max<std::int64_t>(operand.alignment, algorithm.alignments[index]);
    return operand;
  };
  const Operand a = matrix(0, "A", matmul.a, operation.transpose_a, gemm.m, gemm.k);
  const Operand b = matrix(1, "B", matmul.b, operation.transpose_b, gemm.k, gemm.n);
  const Operand c = matrix(2, "C", matmul.c, CUBLAS_OP_N, gemm.m, beta == 0 ? 0 : gemm.n);
  const Operand d = matrix(3, "D", matmul.d, CUBLAS_OP_N, gemm.m, gemm.n);
  Operand bias =
      matrices("the bias", operation.bias, d.type, CUBLAS_OP_N, gemm.m, operation.has_bias() ? 1 : 0, gemm.m);
  bias.alignment = bias_alignment;

  Footprint footprint{{a, b, bias}, {d}, arguments.workspace};
  if (c.data == d.data) {
    footprint.outputs[0].alignment = std::max(c.alignment, d.alignment);
  } else {
    footprint.inputs.push_back(c);
  }
  const int bits = input_bits(operation.compute);
  return submit_checked("cublasLtMatmul", stream, footprint, [=] {
    Values result = multiply(gemm, load(a, bits), load(b, bits), algorithm.reduction, d.type);
    const Values old = load(c), biases = load(bias);
    for (std::size_t i = 0; i < result.size(); ++i) {
      result[i] =
          alpha * result[i] + (old.empty() ? 0 : beta * old[i]) + (biases.empty() ? 0 : biases[i % gemm.m]);
      // The manual says only max(x, 0), so this takes the worse case, in which a NaN is lost.
      if (operation.has_relu()) result[i] = std::fmax(result[i], 0);
    }
    store(d, result);
  });
}

}  // namespace
}  // namespace tare::simulator

using namespace tare::simulator;

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t lightHandle,
                                              cublasLtMatmulDesc_t operationDesc,
                                              cublasLtMatrixLayout_t Adesc, cublasLtMatrixLayout_t Bdesc,
                                              cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
                                              cublasLtMatmulPreference_t preference, int requestedAlgoCount,
                                              cublasLtMatmulHeuristicResult_t heuristicResultsArray[],
                                              int* returnAlgoCount) {
  if (must_fail(__func__)) return CUBLAS_STATUS_NOT_SUPPORTED;
  if (preference == nullptr || requestedAlgoCount <= 0 || heuristicResultsArray == nullptr ||
      returnAlgoCount == nullptr) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  Matmul matmul{};
  const cublasStatus_t status = read_matmul(matmul, lightHandle, operationDesc, Adesc, Bdesc, Cdesc, Ddesc);
  if (status != CUBLAS_STATUS_SUCCESS) return status;
  const std::vector<Algorithm> found = algorithms_for(matmul, *Registry<LtPreference>::find(preference));
  *returnAlgoCount = std::min(requestedAlgoCount, static_cast<int>(found.size()));
  for (int i = 0; i < *returnAlgoCount; ++i) {
    heuristicResultsArray[i] = {std::bit_cast<cublasLtMatmulAlgo_t>(found[i]),
                                found[i].workspace_bytes,
                                CUBLAS_STATUS_SUCCESS,
                                1,
                                {}};
  }
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void* alpha, const void* A, cublasLtMatrixLayout_t Adesc, const void* B,
                              cublasLtMatrixLayout_t Bdesc, const void* beta, const void* C,
                              cublasLtMatrixLayout_t Cdesc, void* D, cublasLtMatrixLayout_t Ddesc,
                              const cublasLtMatmulAlgo_t* algo, void* workspace, size_t workspaceSizeInBytes,
                              cudaStream_t stream) {
  if (must_fail(__func__)) return CUBLAS_STATUS_EXECUTION_FAILED;
  Matmul matmul{};
  const cublasStatus_t status = read_matmul(matmul, lightHandle, computeDesc, Adesc, Bdesc, Cdesc, Ddesc);
  if (status != CUBLAS_STATUS_SUCCESS) return status;
  if (alpha == nullptr || beta == nullptr ||
      (matmul.operation.has_bias() && matmul.operation.bias == nullptr) ||
      (C == D && matmul.c.leading != matmul.d.leading)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  // With no algorithm given, the heuristic is asked with the default preference.
  const std::vector<Algorithm> choices =
      algo == nullptr ? algorithms_for(matmul, {}) : std::vector{std::bit_cast<Algorithm>(*algo)};
  if (choices.empty() || choices[0].fingerprint != matmul.fingerprint()) return CUBLAS_STATUS_NOT_SUPPORTED;
  if (workspaceSizeInBytes < choices[0].workspace_bytes) return CUBLAS_STATUS_INVALID_VALUE;
  const MatmulArguments arguments{read_element(CUDA_R_32F, alpha),
                                  read_element(CUDA_R_32F, beta),
                                  {A, B, C, D},
                                  {workspace, workspaceSizeInBytes}};
  const cudaError_t error = submit_matmul(matmul, choices[0], arguments, stream);
  return error == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}
