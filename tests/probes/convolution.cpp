#include <cudnn.h>

#include "probes/probe.h"

namespace tare::probe {
namespace {

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // The legacy calls are the shortest way to ask.

cudnnHandle_t new_handle() {
  cudnnHandle_t handle = nullptr;
  OK(cudnnCreate(&handle));
  OK(cudnnSetStream(handle, stream()));
  return handle;
}

/// [1, 2] under the filter [10, 1].
float slide(cudnnConvolutionMode_t mode) {
  cudnnTensorDescriptor_t x = nullptr;
  cudnnTensorDescriptor_t y = nullptr;
  cudnnFilterDescriptor_t w = nullptr;
  cudnnConvolutionDescriptor_t window = nullptr;
  OK(cudnnCreateTensorDescriptor(&x));
  OK(cudnnCreateTensorDescriptor(&y));
  OK(cudnnCreateFilterDescriptor(&w));
  OK(cudnnCreateConvolutionDescriptor(&window));
  OK(cudnnSetTensor4dDescriptor(x, CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT, 1, 1, 1, 2));
  OK(cudnnSetTensor4dDescriptor(y, CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT, 1, 1, 1, 1));
  OK(cudnnSetFilter4dDescriptor(w, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, 1, 1, 1, 2));
  OK(cudnnSetConvolution2dDescriptor(window, 0, 0, 1, 1, 1, 1, mode, CUDNN_DATA_FLOAT));
  const float one = 1;
  const float zero = 0;
  constexpr std::size_t workspace = 1 << 24;
  void* result = zeroed(sizeof(float));
  OK(cudnnConvolutionForward(new_handle(), &one, x, upload<float>({1, 2}), w, upload<float>({10, 1}), window,
                             CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, zeroed(workspace), workspace, &zero, y,
                             result));
  return download(result, 1)[0];
}

TEST(Probe, OnlyConvolutionModeFlipsTheFilter) {
  EXPECT_EQ(slide(CUDNN_CROSS_CORRELATION), 12);
  EXPECT_EQ(slide(CUDNN_CONVOLUTION), 21);
}

/// What it prints can take the place of tests/cuda/h100.json.
TEST(Probe, TheCardDescribesItself) {
  cudnnBackendDescriptor_t card = nullptr;
  const std::int32_t device = 0;
  OK(cudnnBackendCreateDescriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &card));
  OK(cudnnBackendSetAttribute(card, CUDNN_ATTR_DEVICEPROP_DEVICE_ID, CUDNN_TYPE_INT32, 1, &device));
  OK(cudnnBackendFinalize(card));
  std::string json(1 << 16, '\0');
  std::int64_t length = 0;
  OK(cudnnBackendGetAttribute(card, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                              std::ssize(json), &length, json.data()));
  std::cout << json.c_str() << '\n';
  EXPECT_NE(json.find("multiProcessorCount"), std::string::npos);
}

}  // namespace
}  // namespace tare::probe
