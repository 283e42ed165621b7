// On a GPU, cuDNN and our own kernels check one another.
#include "dispatch/registry.h"
#include "support/environment.h"
#include "support/models.h"

namespace tare::test {
namespace {

struct Libraries : testing::Test {
  void SetUp() override {
    if (default_device().is_cpu()) GTEST_SKIP() << "The CPU has one implementation.";
  }

  /// Compares three recorded steps with and without `op`, which `variable` turns off. `terms` is the length
  /// of the longest chain of additions in a step.
  static void compare(const char* variable, const std::string& op,
                      const std::function<nn::Sequential()>& make, const std::vector<Tensor>& batches,
                      std::int64_t terms) {
    const auto train = [&](bool by_library) {
      const Variable choice(variable, by_library ? "1" : "0");
      set_seed(2);
      const nn::Sequential model = make();
      const nn::Trainer trainer(model, nn::SGD({.learning_rate = 0.1}), nn::cross_entropy,
                                {.precision = PrecisionPolicy::full});
      for (const Tensor& x : batches) trainer.train_on_batch({x, Tensor::from({0, 1, 2})});
      EXPECT_EQ(trainer.recordings().at(0).text.find(op) != std::string::npos, by_library);
      return all_weights(model);
    };
    const Values own = train(false);
    EXPECT_TRUE(near(train(true), own, std::ssize(batches) * tolerance_for(own, batches[0].dtype(), terms)));
  }
};

TEST_F(Libraries, RecurrentLayersAgree) {
  for (const DType dtype : {float64, float32}) {
    const auto make = [=] {
      return nn::Sequential{nn::GRU(5, {.num_layers = 2,
                                        .bidirectional = true,
                                        .dropout = 0.25,
                                        .return_sequences = true,
                                        .dtype = dtype}),
                            nn::LSTM(3, {.dtype = dtype})};
    };
    const Tensor x = host_normal({3, 4, 2}, dtype);
    // Three layers of four steps, each of which sums at most ten inputs and five units.
    constexpr std::int64_t terms = 3 * 4 * 15;
    compare("TARE_CUDNN_RNN", "cudnn_rnn", make, {x, x, x}, terms);
    compare("TARE_CUDNN_RNN", "cudnn_rnn", make,
            {with_lengths(x, Tensor::from({4, 0, 2})), with_lengths(x, Tensor::from({1, 3, 3})),
             with_lengths(x, Tensor::from({2, 4, 1}))},
            terms);
  }
}

TEST_F(Libraries, BatchNormsAgree) {
  const Tensor x = host_normal({3, 2, 2, 8}, float32);
  compare(
      "TARE_CUDNN_NORM", "batch_norm",
      [] { return nn::Sequential{nn::Dense(8), nn::BatchNorm({.momentum = 0.5}), nn::tanh, nn::Flatten()}; },
      {x, x, x}, 8 + 3 * 2 * 2);
}

TEST_F(Libraries, ABiasInTheEpilogueIsABiasAddedAfterwards) {
  const Tensor x = random_normal({5, 24}), bias = random_normal({16});
  const nn::Dense dense(16, {.bias_initializer = [&](auto&, auto&) { return bias.to(Device::cpu()); }});
  const Tensor y = dense(x);
  const Values expected = values(matmul(x, transpose(dense.parameters()[0].parameter.value())) + bias);
  EXPECT_TRUE(near(values(y), expected, tolerance_for(expected, float32, 24)));

  const Variable without("TARE_CUBLAS_EPILOGUE", "0");
  forget_kernels(default_device());
  EXPECT_EQ(values(dense(x)), expected);
  forget_kernels(default_device());
}

TEST_F(Libraries, ARetainedGraphSurvivesABackwardPassThroughCudnn) {
  const Tensor x = random_normal({2, 3, 2}, {.requires_grad = true});
  const Tensor loss = sum(nn::LSTM(2)(x));
  const Values first = values(grad(loss, {x}, {.retain_graph = true})[0]);
  EXPECT_EQ(values(grad(loss, {x})[0]), first);
}

}  // namespace
}  // namespace tare::test
