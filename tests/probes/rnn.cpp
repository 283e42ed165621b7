#include <cudnn.h>
#include <cstring>

#include "probes/probe.h"

namespace tare::probe {
namespace {

constexpr int steps = 3;
constexpr int batch = 2;
constexpr int inputs = 3;
constexpr int hidden = 2;
constexpr int outputs = steps * batch * hidden;

cudnnRNNDataDescriptor_t describe_sequences(int width, const std::vector<int>& lengths) {
  cudnnRNNDataDescriptor_t data = nullptr;
  float padding = 0;
  OK(cudnnCreateRNNDataDescriptor(&data));
  OK(cudnnSetRNNDataDescriptor(data, CUDNN_DATA_FLOAT, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED, steps, batch,
                               width, lengths.data(), &padding));
  return data;
}

/// One layer, in which every input is (1, 10, 100) thousandths.
struct Rnn {
  explicit Rnn(cudnnRNNMode_t cell, const std::vector<int>& lengths = {steps, steps},
               std::uint32_t flags = CUDNN_RNN_PADDED_IO_ENABLED)
      : x_data(describe_sequences(inputs, lengths)),
        y_data(describe_sequences(hidden, lengths)),
        lengths_on_gpu(upload(lengths)) {
    OK(cudnnCreate(&handle));
    OK(cudnnSetStream(handle, stream()));
    OK(cudnnCreateRNNDescriptor(&layer));
    OK(cudnnSetRNNDescriptor_v8(layer, CUDNN_RNN_ALGO_STANDARD, cell, CUDNN_RNN_DOUBLE_BIAS,
                                CUDNN_UNIDIRECTIONAL, CUDNN_LINEAR_INPUT, CUDNN_DATA_FLOAT, CUDNN_DATA_FLOAT,
                                CUDNN_FMA_MATH, inputs, hidden, hidden, 1, nullptr, flags));
    const int extents[] = {1, batch, hidden};
    const int strides[] = {batch * hidden, hidden, 1};
    OK(cudnnCreateTensorDescriptor(&state));
    OK(cudnnSetTensorNdDescriptor(state, CUDNN_DATA_FLOAT, 3, extents, strides));
    OK(cudnnGetRNNWeightSpaceSize(handle, layer, &weight_bytes));
    weights = zeroed(weight_bytes);
    weight_gradients = zeroed(weight_bytes);
    Floats all;
    for (int i = 0; i < steps * batch; ++i) all.insert(all.end(), {0.001F, 0.01F, 0.1F});
    x = upload(all);
  }

  void fill_weights() const {
    write(weights, Floats(weight_bytes / sizeof(float), 0.5F).data(), weight_bytes);
  }

  cudnnStatus_t forward() {
    const cudnnStatus_t status = cudnnGetRNNTempSpaceSizes(handle, layer, CUDNN_FWD_MODE_TRAINING, x_data,
                                                           &work_bytes, &reserve_bytes);
    if (status != CUDNN_STATUS_SUCCESS) return status;
    if (work == nullptr) work = zeroed(work_bytes + 1);
    if (reserve == nullptr) reserve = zeroed(reserve_bytes + 1);
    return cudnnRNNForward(handle, layer, CUDNN_FWD_MODE_TRAINING, lengths_on_gpu, x_data, x, y_data, y,
                           state, nullptr, nullptr, state, nullptr, nullptr, weight_bytes, weights,
                           work_bytes, work, reserve_bytes, reserve);
  }

  cudnnStatus_t backward_data() const {
    return cudnnRNNBackwardData_v8(handle, layer, lengths_on_gpu, y_data, y, dy, x_data, dx, state, nullptr,
                                   nullptr, nullptr, state, nullptr, nullptr, nullptr, weight_bytes, weights,
                                   work_bytes, work, reserve_bytes, reserve);
  }

  cudnnStatus_t backward_weights(cudnnWgradMode_t mode) const {
    return cudnnRNNBackwardWeights_v8(handle, layer, mode, lengths_on_gpu, x_data, x, state, nullptr, y_data,
                                      y, weight_bytes, weight_gradients, work_bytes, work, reserve_bytes,
                                      reserve);
  }

  cudnnHandle_t handle = nullptr;
  cudnnRNNDescriptor_t layer = nullptr;
  cudnnTensorDescriptor_t state = nullptr;
  cudnnRNNDataDescriptor_t x_data, y_data;
  int* lengths_on_gpu;
  std::size_t weight_bytes = 0, work_bytes = 0, reserve_bytes = 0;
  void *weights = nullptr, *weight_gradients = nullptr, *work = nullptr, *reserve = nullptr, *x = nullptr;
  void* y = upload(Floats(outputs));
  void* dy = upload(Floats(outputs, 1));
  void* dx = upload(Floats(steps * batch * inputs));
};

TEST(Probe, MatricesAreRowMajorHiddenByInput) {
  Rnn rnn(CUDNN_RNN_RELU);
  cudnnTensorDescriptor_t matrix_shape = nullptr;
  cudnnTensorDescriptor_t bias_shape = nullptr;
  void* matrix = nullptr;
  void* bias = nullptr;
  OK(cudnnCreateTensorDescriptor(&matrix_shape));
  OK(cudnnCreateTensorDescriptor(&bias_shape));
  OK(cudnnGetRNNWeightParams(rnn.handle, rnn.layer, 0, rnn.weight_bytes, rnn.weights, 0, matrix_shape,
                             &matrix, bias_shape, &bias));
  const float rows[hidden][inputs] = {{1, 2, 3}, {4, 5, 6}};
  write(matrix, rows, sizeof(rows));
  OK(rnn.forward());
  const Floats y = download(rnn.y, hidden);
  EXPECT_NEAR(y[0], 0.321, 1e-6);
  EXPECT_NEAR(y[1], 0.654, 1e-6);
}

TEST(Probe, UnpackedSequencesNeedPaddedIo) {
  EXPECT_EQ(Rnn(CUDNN_GRU, {2, steps}).forward(), CUDNN_STATUS_SUCCESS);
  EXPECT_NE(Rnn(CUDNN_GRU, {2, steps}, CUDNN_RNN_PADDED_IO_DISABLED).forward(), CUDNN_STATUS_SUCCESS);
}

TEST(Probe, WeightGradientsCanOnlyBeAdded) {
  Rnn rnn(CUDNN_LSTM);
  OK(rnn.forward());
  OK(rnn.backward_data());
  EXPECT_NE(rnn.backward_weights(CUDNN_WGRAD_MODE_SET), CUDNN_STATUS_SUCCESS);
  EXPECT_EQ(rnn.backward_weights(CUDNN_WGRAD_MODE_ADD), CUDNN_STATUS_SUCCESS);
}

TEST(Probe, BackwardAltersTheReserveSpace) {
  Rnn rnn(CUDNN_LSTM);
  rnn.fill_weights();
  OK(rnn.forward());
  const Floats before = download(rnn.reserve, rnn.reserve_bytes / sizeof(float));
  OK(rnn.backward_data());
  EXPECT_NE(
      std::memcmp(download(rnn.reserve, before.size()).data(), before.data(), before.size() * sizeof(float)),
      0);
}

TEST(Probe, ATrainingStepCanBeCaptured) {
  Rnn rnn(CUDNN_LSTM, {2, steps});
  rnn.fill_weights();
  const auto step = [&] {
    OK(cudaMemsetAsync(rnn.weight_gradients, 0, rnn.weight_bytes, stream()));
    OK(rnn.forward());
    OK(rnn.backward_data());
    OK(rnn.backward_weights(CUDNN_WGRAD_MODE_ADD));
  };
  step();
  const Floats expected = download(rnn.weight_gradients, rnn.weight_bytes / sizeof(float));
  ASSERT_NE(expected, Floats(expected.size()));
  cudaGraphExec_t replay = capture(step);
  OK(cudaMemsetAsync(rnn.weight_gradients, 0, rnn.weight_bytes, stream()));
  OK(cudaGraphLaunch(replay, stream()));
  EXPECT_EQ(download(rnn.weight_gradients, expected.size()), expected);
}

/// So a recording must be keyed on the lengths, or give cuDNN full sequences and mask around it.
TEST(Probe, AReplayDoesNotFollowNewLengths) {
  Rnn rnn(CUDNN_LSTM);
  rnn.fill_weights();
  OK(rnn.forward());
  const Floats full = download(rnn.y, outputs);
  cudaGraphExec_t replay = capture([&] { OK(rnn.forward()); });
  const int shorter[] = {1, steps};
  write(rnn.lengths_on_gpu, shorter, sizeof(shorter));
  OK(cudaMemsetAsync(rnn.y, 0, outputs * sizeof(float), stream()));
  OK(cudaGraphLaunch(replay, stream()));
  EXPECT_EQ(download(rnn.y, outputs), full);
}

}  // namespace
}  // namespace tare::probe
