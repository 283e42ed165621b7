#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>

#include "simulator/tests/cudnn_fixture.h"

namespace tare::simulator {
namespace {

constexpr int steps = 3, batch = 2, inputs = 3, hidden = 2;
constexpr auto batch_major = CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED;
constexpr auto sequence_major = CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED;

template <class T>
class Layer : public Cudnn<T> {
 protected:
  using Array = Cudnn<T>::Array;
  using Cudnn<T>::handle;
  static constexpr auto precision = sizeof(T) == 8 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
  static constexpr auto type = sizeof(T) > 2               ? precision
                               : std::is_same_v<T, __half> ? CUDNN_DATA_HALF
                                                           : CUDNN_DATA_BFLOAT16;

  void build(cudnnRNNMode_t cell, int directions = 1, cudnnRNNDataLayout_t layout = batch_major) {
    ASSERT_OK(cudnnCreateRNNDescriptor(&rnn));
    ASSERT_OK(set_rnn(cell, directions, CUDNN_FMA_MATH));
    ASSERT_OK(cudnnCreateRNNDataDescriptor(&x_shape));
    ASSERT_OK(cudnnCreateRNNDataDescriptor(&y_shape));
    T zero{};
    ASSERT_OK(cudnnSetRNNDataDescriptor(x_shape, type, layout, steps, batch, inputs, lengths, &zero));
    ASSERT_OK(
        cudnnSetRNNDataDescriptor(y_shape, type, layout, steps, batch, directions * hidden, lengths, &zero));
    const int sizes[] = {directions, batch, hidden}, strides[] = {batch * hidden, hidden, 1};
    ASSERT_OK(cudnnCreateTensorDescriptor(&state));
    ASSERT_OK(cudnnSetTensorNdDescriptor(state, type, 3, sizes, strides));

    std::size_t weight_bytes = 0, work_bytes = 0, reserve_bytes = 0;
    ASSERT_OK(cudnnGetRNNWeightSpaceSize(handle, rnn, &weight_bytes));
    ASSERT_OK(cudnnGetRNNTempSpaceSizes(handle, rnn, CUDNN_FWD_MODE_TRAINING, x_shape, &work_bytes,
                                        &reserve_bytes));
    work = this->blank(work_bytes / sizeof(T));
    reserve = this->blank(reserve_bytes / sizeof(T));
    for (Array* array : {&w, &dw}) *array = this->noise(weight_bytes / sizeof(T));
    for (Array* array : {&x, &dx}) *array = this->noise(steps * batch * inputs);
    for (Array* array : {&y, &dy}) *array = this->noise(steps * batch * directions * hidden);
    for (Array* array : {&hx, &cx, &hy, &cy, &dhx, &dcx, &dhy, &dcy})
      *array = this->noise(directions * batch * hidden);
  }

  cudnnStatus_t set_rnn(cudnnRNNMode_t cell, int directions, cudnnMathType_t math,
                        unsigned flags = CUDNN_RNN_PADDED_IO_ENABLED) {
    return cudnnSetRNNDescriptor_v8(rnn, CUDNN_RNN_ALGO_STANDARD, cell, CUDNN_RNN_DOUBLE_BIAS,
                                    directions == 2 ? CUDNN_BIDIRECTIONAL : CUDNN_UNIDIRECTIONAL,
                                    CUDNN_LINEAR_INPUT, type, precision, math, inputs, hidden, hidden, 1,
                                    nullptr, flags);
  }

  cudnnStatus_t forward(cudnnForwardMode_t mode = CUDNN_FWD_MODE_TRAINING) {
    return cudnnRNNForward(handle, rnn, mode, device_lengths, x_shape, x.data, y_shape, y.data, state,
                           hx.data, hy.data, state, cx.data, cy.data, w.bytes(), w.data, work.bytes(),
                           work.data, reserve.bytes(), reserve.data);
  }

  cudnnStatus_t backward_data() {
    return cudnnRNNBackwardData_v8(handle, rnn, device_lengths, y_shape, y.data, dy.data, x_shape, dx.data,
                                   state, hx.data, dhy.data, dhx.data, state, cx.data, dcy.data, dcx.data,
                                   w.bytes(), w.data, work.bytes(), work.data, reserve.bytes(), reserve.data);
  }

  cudnnStatus_t backward_weights(cudnnWgradMode_t mode = CUDNN_WGRAD_MODE_ADD) {
    return cudnnRNNBackwardWeights_v8(handle, rnn, mode, device_lengths, x_shape, x.data, state, hx.data,
                                      y_shape, y.data, dw.bytes(), dw.data, work.bytes(), work.data,
                                      reserve.bytes(), reserve.data);
  }

  /// Sets an LSTM's weights so that c grows by tanh(increment) at each step, and returns its last value.
  float count_up(float start, float increment) {
    build(CUDNN_LSTM);
    this->put(w, std::vector<T>(w.size, T{}));
    for (const auto& [layer, value] : {std::pair(0, 100.F), std::pair(1, 100.F), std::pair(2, increment)}) {
      void* bias = nullptr;
      cudnnGetRNNWeightParams(handle, rnn, 0, w.bytes(), w.data, layer, nullptr, nullptr, nullptr, &bias);
      this->put({static_cast<T*>(bias), hidden}, std::vector<T>(hidden, static_cast<T>(value)));
    }
    this->put(cx, std::vector<T>(cx.size, static_cast<T>(start)));
    EXPECT_FALSE(forward() || backward_data() || backward_weights());
    return this->get(cy).back();
  }

  int lengths[batch] = {2, 3};
  const int* device_lengths = nullptr;
  cudnnRNNDescriptor_t rnn = nullptr;
  cudnnRNNDataDescriptor_t x_shape = nullptr, y_shape = nullptr;
  cudnnTensorDescriptor_t state = nullptr;
  Array w, x, y, hx, cx, hy, cy, dw, dx, dy, dhx, dcx, dhy, dcy, work, reserve;
};

using Rnn = Layer<double>;
using FloatRnn = Layer<float>;
using HalfRnn = Layer<__half>;
using BfloatRnn = Layer<__nv_bfloat16>;

TEST_F(Rnn, GradientsMatchFiniteDifferences) {
  for (const auto cell : {CUDNN_GRU, CUDNN_LSTM}) {
    for (const auto& [directions, layout] : {std::pair(1, batch_major), std::pair(2, sequence_major)}) {
      build(cell, directions, layout);
      const std::vector<double> old_dw = get(dw);
      ASSERT_OK(forward());
      ASSERT_OK(backward_data());
      ASSERT_OK(backward_weights());

      const auto loss = [&] {
        EXPECT_EQ(forward(CUDNN_FWD_MODE_INFERENCE), CUDNN_STATUS_SUCCESS);
        return dot(y, dy) + dot(hy, dhy) + dot(cy, dcy);
      };
      std::vector<double> added = get(dw), unpadded = get(dx);
      std::ranges::transform(added, old_dw, added.begin(), std::minus());
      const auto padding = unpadded.begin() + (layout == batch_major ? 2 : 2 * batch) * inputs;
      EXPECT_TRUE(std::isnan(*padding));
      std::fill_n(padding, inputs, 0);
      expect_gradient(w, added, loss);
      expect_gradient(x, unpadded, loss);
      expect_gradient(hx, get(dhx), loss);
      if (cell == CUDNN_LSTM) expect_gradient(cx, get(dcx), loss);
    }
  }
}

TEST_F(Rnn, GatesComeInTheDocumentedOrder) {
  const auto sigmoid = [](double value) { return 1 / (1 + std::exp(-value)); };
  for (const auto cell : {CUDNN_GRU, CUDNN_LSTM}) {
    build(cell);
    ASSERT_OK(forward());
    // The last unit's, at the first step of the first sequence.
    const auto linear = [&](int layer) {
      void *matrix = nullptr, *bias = nullptr;
      EXPECT_EQ(
          cudnnGetRNNWeightParams(handle, rnn, 0, w.bytes(), w.data, layer, nullptr, &matrix, nullptr, &bias),
          CUDNN_STATUS_SUCCESS);
      const Array in = layer < (cell == CUDNN_GRU ? 3 : 4) ? Array{x.data, inputs} : Array{hx.data, hidden};
      return dot({static_cast<double*>(matrix) + in.size, in.size}, in) +
             get({static_cast<double*>(bias), hidden})[1];
    };
    if (cell == CUDNN_GRU) {
      const double reset = sigmoid(linear(0) + linear(3)), update = sigmoid(linear(1) + linear(4));
      EXPECT_NEAR(get(y)[1], std::lerp(std::tanh(linear(2) + reset * linear(5)), get(hx)[1], update), 1e-12);
    } else {
      const auto gate = [&](int index) { return linear(index) + linear(4 + index); };
      const double c = sigmoid(gate(0)) * std::tanh(gate(2)) + sigmoid(gate(1)) * get(cx)[1];
      EXPECT_NEAR(get(y)[1], sigmoid(gate(3)) * std::tanh(c), 1e-12);
    }
  }
}

TEST_F(Rnn, StatesMayBeLeftOut) {
  build(CUDNN_LSTM, 2);
  const auto gradient = [&] {
    put(dw, std::vector<double>(dw.size));
    EXPECT_FALSE(forward() || backward_data() || backward_weights());
    return get(dw);
  };
  for (const Array& array : {hx, cx, dhy, dcy}) put(array, std::vector<double>(array.size));
  const std::vector<double> with_zeros = gradient();
  hx = cx = hy = cy = dhx = dcx = dhy = dcy = {};
  EXPECT_EQ(gradient(), with_zeros);
}

TEST_F(Rnn, WhatIsUndefinedIsNan) {
  lengths[0] = 0;
  build(CUDNN_GRU);
  ASSERT_OK(cudnnSetRNNDataDescriptor(y_shape, type, batch_major, steps, batch, hidden, lengths, nullptr));
  ASSERT_OK(forward());
  EXPECT_TRUE(std::isnan(get(y).front()) && std::isnan(get(hy).front()));
  EXPECT_EQ(get(y).back(), get(hy).back());
}

TEST_F(Rnn, PassesKeepTheirOrder) {
  build(CUDNN_GRU);
  EXPECT_VIOLATION((forward(CUDNN_FWD_MODE_INFERENCE), backward_data(), get(dx)), "not fresh");
  ASSERT_OK(forward());
  EXPECT_VIOLATION((backward_weights(), get(dw)), "not been through backward data");
  ASSERT_OK(backward_data());
  EXPECT_VIOLATION((backward_data(), get(dx)), "not fresh");
  EXPECT_EQ(backward_weights(CUDNN_WGRAD_MODE_SET), CUDNN_STATUS_NOT_SUPPORTED);
  ASSERT_OK(cudaStreamSynchronize(stream));
}

TEST_F(Rnn, ArgumentsAreChecked) {
  build(CUDNN_LSTM);
  for (Array* space : {&w, &work, &reserve}) {
    --space->size;
    EXPECT_EQ(forward(), CUDNN_STATUS_BAD_PARAM);
    ++space->size;
  }
  device_lengths = ints(batch);
  EXPECT_VIOLATION((forward(), get(y)), "devSeqLengths differs");
  EXPECT_EQ(set_rnn(CUDNN_RNN_TANH, 1, CUDNN_FMA_MATH), CUDNN_STATUS_NOT_SUPPORTED);
  ASSERT_OK(set_rnn(CUDNN_LSTM, 1, CUDNN_FMA_MATH, CUDNN_RNN_PADDED_IO_DISABLED));
  EXPECT_EQ(forward(), CUDNN_STATUS_BAD_PARAM);
  lengths[0] = steps + 1;
  EXPECT_EQ(cudnnSetRNNDataDescriptor(x_shape, type, batch_major, steps, batch, inputs, lengths, nullptr),
            CUDNN_STATUS_BAD_PARAM);
}

TEST_F(Rnn, AGraphKeepsTheLengthsThatItCaptured) {
  build(CUDNN_GRU);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  ASSERT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  ASSERT_OK(forward());
  ASSERT_OK(cudaStreamEndCapture(stream, &graph));
  ASSERT_OK(cudaGraphInstantiate(&replay, graph, 0));
  lengths[0] = steps;
  ASSERT_OK(cudnnSetRNNDataDescriptor(x_shape, type, batch_major, steps, batch, inputs, lengths, nullptr));
  ASSERT_OK(cudnnSetRNNDataDescriptor(y_shape, type, batch_major, steps, batch, hidden, lengths, nullptr));
  ASSERT_OK(cudaGraphLaunch(replay, stream));
  EXPECT_EQ(get(y)[2 * hidden], 0);
  ASSERT_OK(cudaGraphExecDestroy(replay));
  ASSERT_OK(cudaGraphDestroy(graph));
}

TEST_F(FloatRnn, DefaultMathIsTf32) {
  build(CUDNN_LSTM);
  ASSERT_OK(forward());
  const double exact = dot(y, dy);
  ASSERT_OK(set_rnn(CUDNN_LSTM, 1, CUDNN_DEFAULT_MATH));
  ASSERT_OK(forward());
  EXPECT_GT(std::abs(dot(y, dy) - exact), 1e-5);
  EXPECT_NEAR(dot(y, dy), exact, 1e-2);
}

TEST_F(FloatRnn, ThereIsNoTf32BeforeAmpere) {
  settings().capability = 75;
  build(CUDNN_LSTM);
  ASSERT_OK(forward());
  const std::vector<float> exact = get(y);
  ASSERT_OK(set_rnn(CUDNN_LSTM, 1, CUDNN_DEFAULT_MATH));
  ASSERT_OK(forward());
  EXPECT_EQ(get(y), exact);
}

// In these, one increment is less than half a unit in the last place, and three are more.

TEST_F(FloatRnn, TheStateIsRoundedAtEachStepUnlessWide) {
  EXPECT_EQ(count_up(1, 0x1p-25F), 1);
  settings().wide_sums = true;
  EXPECT_EQ(count_up(1, 0x1p-25F), 1 + 0x1p-23F);
}

TEST_F(HalfRnn, TheStateIsRoundedAtEachStep) {
  EXPECT_EQ(count_up(1, 0x1p-12F), 1);
  EXPECT_EQ(count_up(1, 0x1p-10F), 1 + 3 * 0x1p-10F);
  EXPECT_EQ(reserve.bytes(), 8 + 5 * y.bytes());  // A stamp, the four gates and c.
}

TEST_F(BfloatRnn, TheStateIsRoundedAtEachStep) {
  EXPECT_EQ(count_up(1, 0x1p-9F), 1);
  EXPECT_EQ(count_up(1, 0x1p-7F), 1 + 3 * 0x1p-7F);
}

TEST_F(BfloatRnn, NeedsAmpere) {
  settings().capability = 75;
  ASSERT_OK(cudnnCreateRNNDescriptor(&rnn));
  ASSERT_OK(set_rnn(CUDNN_GRU, 1, CUDNN_TENSOR_OP_MATH));
  std::size_t size = 0;
  EXPECT_EQ(cudnnGetRNNWeightSpaceSize(handle, rnn, &size), CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH);
}

}  // namespace
}  // namespace tare::simulator
