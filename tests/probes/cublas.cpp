#include <cublasLt.h>
#include <cublas_v2.h>
#include <cmath>
#include <numbers>

#include "probes/probe.h"

namespace tare::probe {
namespace {

TEST(Probe, TheGeluEpilogueIsTheTanhForm) {
  constexpr int size = 16;
  constexpr float x = -2.7F;  // Here the two forms differ most, by 4.7e-4.
  cublasLtHandle_t handle = nullptr;
  cublasLtMatmulDesc_t product = nullptr;
  cublasLtMatrixLayout_t square = nullptr;
  const cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_GELU;
  OK(cublasLtCreate(&handle));
  OK(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  OK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof(epilogue)));
  OK(cublasLtMatrixLayoutCreate(&square, CUDA_R_32F, size, size, size));
  const float one = 1;
  const float zero = 0;
  float* result = upload(Floats(size * size));
  OK(cublasLtMatmul(handle, product, &one, upload(Floats(size * size, x)), square,
                    upload(Floats(size * size, 1.0F / size)), square, &zero, result, square, result, square,
                    nullptr, nullptr, 0, stream()));
  const double tanh_form =
      x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  EXPECT_NEAR(download(result, 1)[0], tanh_form, 1e-4);
}

TEST(Probe, AReplayRepeatsValuesAndAddressesButRereadsMemory) {
  cublasHandle_t handle = nullptr;
  OK(cublasCreate(&handle));
  OK(cublasSetStream(handle, stream()));
  float* x = upload<float>({1});
  float* factor_on_gpu = upload<float>({1});
  float factor_on_host = 1;
  const auto scale = [&] {
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
    OK(cublasSscal(handle, 1, &factor_on_host, x, 1));
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    OK(cublasSscal(handle, 1, factor_on_gpu, x, 1));
  };
  scale();  // To warm up.
  factor_on_host = 2;
  cudaGraphExec_t replay = capture(scale);
  EXPECT_EQ(download(x, 1)[0], 1) << "captured work must not run";

  factor_on_host = 7;
  write(factor_on_gpu, &factor_on_host, sizeof(float));
  OK(cudaGraphLaunch(replay, stream()));
  EXPECT_EQ(download(x, 1)[0], 2 * 7);
}

}  // namespace
}  // namespace tare::probe
