#include "tare/op_checks.h"

#include "normalize/normalize.h"
#include "recurrent/recurrent.h"

namespace tare::tool {
namespace {

Tensor positions(const Tensor& x) { return Tensor::from({4, 0, 2, 4, 1}).to(x.device()); }

Tensor optimised(const Tensors& x) {
  const Tensor weights = x[0].detach().clone().set_requires_grad();
  for (const nn::Optimizer& optimizer :
       {nn::Optimizer(nn::Adam()), nn::Optimizer(nn::SGD({.momentum = 0.9}))}) {
    sum(square(weights)).backward();
    optimizer.step({weights});
  }
  return weights.detach() * x[0];
}

Tensor recurrent(RnnCell cell, const Tensors& x) {
  const Tensor padded = with_lengths(x[0], Tensor::from({5, 0, 2}));
  const Tensor state = zeros({3, 1, states_of(cell) * x[2].shape()[1]}, like(x[0]));
  return recurrent_layer(cell, padded, {{x[1] / 4, x[2] / 4, x[3], x[3]}}, state).sequence;
}

/// Runs the check on `device`, and returns its result and gradients on the CPU.
Tensors run(const OpCheck& check, Device device) {
  set_seed(0);
  const auto draw = [&](const Shape& shape) {
    return random_normal(shape, {.device = Device::cpu()}).to(device);
  };
  Tensors inputs;
  for (const Shape& shape : check.inputs) inputs.push_back(draw(shape).set_requires_grad());
  const Tensor result = check.compute(inputs);
  result.backward(draw(result.shape()));
  Tensors all{result.detach().to(Device::cpu())};
  for (const Tensor& input : inputs) all.push_back(input.grad().to(Device::cpu()));
  return all;
}

}  // namespace

const std::vector<OpCheck>& op_checks() {
  using In = const Tensors&;
  static const std::vector<OpCheck> all = {
      {"element-wise", {{33, 65}, {65}}, [](In x) { return where(x[0] > 0, tanh(x[0]), exp(x[0])) * x[1]; }},
      {"reductions", {{9, 700}}, [](In x) { return sum(x[0], 0) * mean(max(x[0], 1)); }},
      {"views", {{7, 7}}, [](In x) { return pad(concat({transpose(x[0]), x[0]}), {{1, 0}, {0, 2}}); }},
      {"indexing", {{5, 9}}, [](In x) { return take(x[0], positions(x[0])); }},
      {"matmul", {{3, 32, 64}, {64, 48}}, [](In x) { return matmul(x[0], x[1]); }},
      {"convolution",
       {{2, 9, 8, 8}, {16, 3, 3, 8}, {16}},
       [](In x) { return conv2d(x[0], x[1], {.padding = Padding::same, .bias = x[2]}); }},
      {"pooling", {{2, 9, 8, 3}}, [](In x) { return max_pool2d(x[0], 2) + average_pool2d(x[0], 2); }},
      {"softmax",
       {{5, 300}},
       [](In x) { return cross_entropy(x[0], positions(x[0])) + max(softmax(x[0]), 1); }},
      {"GRU", {{3, 5, 6}, {24, 6}, {24, 8}, {24}}, [](In x) { return recurrent(RnnCell::gru, x); }},
      {"LSTM", {{3, 5, 6}, {32, 6}, {32, 8}, {32}}, [](In x) { return recurrent(RnnCell::lstm, x); }},
      {"batch norm", {{4, 3, 3, 16}, {16}, {16}}, [](In x) { return batch_norm(x[0], x[1], x[2], 1e-3).y; }},
      {"resizing", {{2, 5, 7, 6}}, [](In x) { return interpolate(x[0], {9, 4}, {Interpolation::bilinear}); }},
      {"FFT", {{3, 22, 2}}, [](In x) { return fft(x[0]); }},
      {"CTC", {{5, 9, 8}}, [](In x) { return ctc_loss(x[0], ones({5, 3}, {int64, x[0].device()})); }},
      {"sorting", {{3, 700}}, [](In x) { return cumsum(sort(x[0]), 1); }},
      {"random", {{999}}, [](In x) { return dropout(x[0], 0.3) + random_uniform({999}, like(x[0])); }},
      {"optimizers", {{999}}, optimised},
  };
  return all;
}

double difference_from_cpu(const OpCheck& check, Device device) {
  const Tensors expected = run(check, Device::cpu());
  const Tensors actual = run(check, device);
  Tensors differences;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    differences.push_back(max(abs(actual[i] - expected[i])) / max(abs(expected[i])));
  }
  return max(stack(differences)).item<double>();
}

}  // namespace tare::tool
