// On a GPU, cuDNN and our own kernels check one another.
#include "support/environment.h"
#include "support/models.h"

namespace tare::test {
namespace {

struct Libraries : testing::Test {
  void SetUp() override {
    if (default_device().is_cpu()) GTEST_SKIP() << "The CPU has one implementation.";
  }

  /// Three recorded steps, which must use `op` unless `variable` turns it off.
  static void compare(const char* variable, const std::string& op,
                      const std::function<nn::Sequential()>& make, const std::vector<Tensor>& batches,
                      double tolerance) {
    const auto train = [&](bool by_library) {
      const Variable choice(variable, by_library ? "1" : "0");
      set_seed(2);
      const nn::Sequential model = make();
      const nn::Trainer trainer(model, nn::SGD({.learning_rate = 0.1}), nn::cross_entropy);
      for (const Tensor& x : batches) trainer.train_on_batch({x, Tensor::from({0, 1, 2})});
      EXPECT_EQ(trainer.recordings().at(0).text.find(op) != std::string::npos, by_library);
      return all_weights(model);
    };
    EXPECT_TRUE(near(train(true), train(false), tolerance));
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
    const double tolerance = dtype == float64 ? rounding : 32 * 0x1p-23;
    compare("TARE_CUDNN_RNN", "cudnn_rnn", make, {x, x, x}, tolerance);
    compare("TARE_CUDNN_RNN", "cudnn_rnn", make,
            {with_lengths(x, Tensor::from({4, 0, 2})), with_lengths(x, Tensor::from({1, 3, 3})),
             with_lengths(x, Tensor::from({2, 4, 1}))},
            tolerance);
  }
}

TEST_F(Libraries, BatchNormsAgree) {
  const Tensor x = host_normal({3, 2, 2, 8}, float32);
  compare(
      "TARE_CUDNN_NORM", "batch_norm",
      [] { return nn::Sequential{nn::Dense(8), nn::BatchNorm({.momentum = 0.5}), nn::tanh, nn::Flatten()}; },
      {x, x, x}, 32 * 0x1p-23);
}

TEST_F(Libraries, ARetainedGraphSurvivesABackwardPassThroughCudnn) {
  const Tensor x = random_normal({2, 3, 2}, {.requires_grad = true});
  const Tensor loss = sum(nn::LSTM(2)(x));
  const Values first = values(grad(loss, {x}, {.retain_graph = true})[0]);
  EXPECT_EQ(values(grad(loss, {x})[0]), first);
}

}  // namespace
}  // namespace tare::test
