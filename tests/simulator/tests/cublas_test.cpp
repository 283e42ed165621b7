// cuBLAS and cuBLASLt.
#include <cublasLt.h>
#include <cublas_v2.h>

#include <cmath>

#include "simulator/tests/fixture.h"

namespace tare::simulator {
namespace {

using Floats = std::vector<float>;

class Cublas : public Simulator {
 protected:
  void SetUp() override {
    Simulator::SetUp();
    ASSERT_OK(cublasCreate(&handle));
    ASSERT_OK(cublasSetStream(handle, stream));
  }

  template <class T = float>
  T* upload(const Floats& values) const {
    const std::vector<T> elements(values.begin(), values.end());
    void* data = bytes(values.size() * sizeof(T));
    cudaMemcpyAsync(data, elements.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice, stream);
    cudaStreamSynchronize(stream);
    return static_cast<T*>(data);
  }

  template <class T = float>
  Floats download(const void* data, std::size_t count) const {
    std::vector<T> elements(count);
    cudaMemcpyAsync(elements.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost, stream);
    cudaStreamSynchronize(stream);
    return {elements.begin(), elements.end()};
  }

  /// Returns beta * 0.5 plus the sum of the terms, in float32.
  template <class T = float>
  float sum(const Floats& terms, cudaDataType type = CUDA_R_32F, float beta = 0,
            cublasComputeType_t compute = CUBLAS_COMPUTE_32F) {
    const int k = static_cast<int>(terms.size());
    float* c = upload({0.5});
    EXPECT_EQ(cublasGemmStridedBatchedEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, k, &one, upload<T>(terms),
                                         type, 1, 0, upload<T>(Floats(k, 1)), type, k, 0, &beta, c,
                                         CUDA_R_32F, 1, 0, 1, compute, CUBLAS_GEMM_DEFAULT),
              CUBLAS_STATUS_SUCCESS);
    return download(c, 1)[0];
  }

  static constexpr float one = 1;
  cublasHandle_t handle = nullptr;
};

TEST_F(Cublas, SumsAreInFloat32UnlessWide) {
  EXPECT_EQ(sum({0x1p24F, 1, -0x1p24F}), 0);
  settings().wide_sums = true;
  EXPECT_EQ(sum({0x1p24F, 1, -0x1p24F}), 1);
}

TEST_F(Cublas, Tf32RoundsTiesToEvenAndNeedsAmpere) {
  const auto rounded = [&](float value) { return sum({value}, CUDA_R_32F, 0, CUBLAS_COMPUTE_32F_FAST_TF32); };
  EXPECT_EQ(rounded(1 + 0x1p-11F), 1);
  EXPECT_EQ(rounded(-1 - 3 * 0x1p-11F), -1 - 0x1p-9F);
  EXPECT_EQ(rounded(2 - 0x1p-12F), 2);
  settings().capability = 75;
  EXPECT_EQ(rounded(1 + 0x1p-11F), 1 + 0x1p-11F);
}

TEST_F(Cublas, NarrowInputsAccumulateIntoFloat32) {
  EXPECT_EQ(sum<__half>({4096, 1}, CUDA_R_16F), 4097);
  EXPECT_EQ(sum<__nv_bfloat16>({4096, 1}, CUDA_R_16BF, 1), 4097.5);
}

class CublasLt : public Cublas {
 protected:
  void SetUp() override {
    Cublas::SetUp();
    ASSERT_OK(cublasLtCreate(&lt));
    ASSERT_OK(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    ASSERT_OK(cublasLtMatmulPreferenceCreate(&preference));
    // A is stored transposed. Its rows are (1, 2, 3) and (-4, -5, -6).
    set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
    shape(2, 2, 3);
    a = upload({1, 2, 3, -4, -5, -6});
    b = upload({1, 0, 1, 0, 1, 0});
    d = upload({1, 1, 1, 1});
  }

  void shape(int m, int n, int k, cudaDataType type = CUDA_R_32F) {
    ASSERT_OK(cublasLtMatrixLayoutCreate(&a_layout, type, k, m, k));
    ASSERT_OK(cublasLtMatrixLayoutCreate(&b_layout, type, k, n, k));
    ASSERT_OK(cublasLtMatrixLayoutCreate(&d_layout, type, m, n, m));
  }

  template <class T>
  void set(cublasLtMatmulDescAttributes_t name, T value) {
    ASSERT_OK(cublasLtMatmulDescSetAttribute(operation, name, static_cast<const void*>(&value), sizeof(T)));
  }

  template <class T>
  void prefer(cublasLtMatmulPreferenceAttributes_t name, T value) {
    ASSERT_OK(cublasLtMatmulPreferenceSetAttribute(preference, name, &value, sizeof value));
  }

  cublasStatus_t choose() {
    return cublasLtMatmulAlgoGetHeuristic(lt, operation, a_layout, b_layout, d_layout, d_layout, preference,
                                          1, &choice, &found);
  }

  cublasStatus_t multiply(float beta = 0, void* workspace = nullptr, std::size_t size = 0) {
    return cublasLtMatmul(lt, operation, &one, a, a_layout, b, b_layout, &beta, d, d_layout, d, d_layout,
                          &choice.algo, workspace, size, stream);
  }

  cublasLtHandle_t lt = nullptr;
  cublasLtMatmulDesc_t operation = nullptr;
  cublasLtMatrixLayout_t a_layout = nullptr, b_layout = nullptr, d_layout = nullptr;
  cublasLtMatmulPreference_t preference = nullptr;
  cublasLtMatmulHeuristicResult_t choice{};
  int found = 0;
  void *a = nullptr, *b = nullptr, *d = nullptr;
};

TEST_F(CublasLt, TheBiasRunsDownTheRowsAndComesBeforeTheRelu) {
  const auto result = [&](cublasLtEpilogue_t epilogue, const Floats& bias) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, upload(bias));
    EXPECT_FALSE(choose() || multiply());
    return download(d, 4);
  };
  EXPECT_EQ(result(CUBLASLT_EPILOGUE_DEFAULT, {10, 7}), (Floats{4, -10, 2, -5}));
  EXPECT_EQ(result(CUBLASLT_EPILOGUE_RELU, {10, 7}), (Floats{4, 0, 2, 0}));
  EXPECT_EQ(result(CUBLASLT_EPILOGUE_BIAS, {10, 7}), (Floats{14, -3, 12, 2}));
  EXPECT_EQ(result(CUBLASLT_EPILOGUE_RELU_BIAS, {NAN, 7}), (Floats{0, 0, 0, 2}));
  EXPECT_VIOLATION(result(CUBLASLT_EPILOGUE_BIAS, {10}), "the bias reaches an address outside");
}

TEST_F(CublasLt, ACaptureOutlivesTheDescriptorsAndACublasHandleWillDo) {
  lt = reinterpret_cast<cublasLtHandle_t>(handle);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  ASSERT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  ASSERT_OK(choose() || multiply(1));
  ASSERT_OK(cudaStreamEndCapture(stream, &graph));
  ASSERT_OK(cublasLtMatmulDescDestroy(operation) || cublasLtMatrixLayoutDestroy(a_layout));
  ASSERT_OK(cudaGraphInstantiate(&replay, graph, 0));
  for (int i = 0; i < 2; ++i) ASSERT_OK(cudaGraphLaunch(replay, stream));
  EXPECT_EQ(download(d, 4), (Floats{9, -19, 5, -9}));
  ASSERT_OK(cudaGraphExecDestroy(replay) || cudaGraphDestroy(graph));
}

TEST_F(CublasLt, PromisesAndSizesAreChecked) {
  a = upload({0, 1, 2, 3, -4, -5, -6}) + 1;
  EXPECT_VIOLATION((choose(), multiply()), "A is not aligned to 256");
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, std::uint32_t{4});
  ASSERT_OK(choose() || multiply());
  EXPECT_EQ(download(d, 4), (Floats{4, -10, 2, -5}));
  EXPECT_VIOLATION(multiply(0, ints(64) + 4, 16), "the workspace is misaligned");
  EXPECT_EQ(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &found,
                                                 sizeof found),
            CUBLAS_STATUS_INVALID_VALUE);
  set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_N);
  EXPECT_EQ(choose(), CUBLAS_STATUS_INVALID_VALUE);
}

TEST_F(CublasLt, VectorsHaveNoAlgorithm) {
  ASSERT_OK(choose());
  shape(1, 2, 3);
  ASSERT_OK(choose());
  EXPECT_EQ(found, 0);
  EXPECT_EQ(multiply(), CUBLAS_STATUS_NOT_SUPPORTED);
  shape(2, 1, 3);
  EXPECT_EQ(choose(), CUBLAS_STATUS_NOT_SUPPORTED);
}

TEST_F(CublasLt, ASplitSumIsRoundedToTheOutputTypeUnlessThatIsMasked) {
  constexpr int k = 256;
  Floats terms(2 * k);
  terms[0] = 256, terms[1] = 1, terms[k - 1] = -256;  // 257 is no bfloat16.
  shape(2, 2, k, CUDA_R_16BF);
  a = upload<__nv_bfloat16>(terms);
  b = upload<__nv_bfloat16>(Floats(2 * k, 1));
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{1024});
  ASSERT_OK(choose());
  EXPECT_EQ(multiply(), CUBLAS_STATUS_INVALID_VALUE);
  ASSERT_OK(multiply(0, bytes(1024), 1024));
  EXPECT_EQ(download<__nv_bfloat16>(d, 1), Floats{0});
  prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  ASSERT_OK(choose() || multiply(0, bytes(1024), 1024));
  EXPECT_EQ(download<__nv_bfloat16>(d, 1), Floats{1});
}

}  // namespace
}  // namespace tare::simulator
