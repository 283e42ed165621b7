#include "support/expect.h"

namespace tare::test {
namespace {

struct Trained {
  Values losses;
  std::vector<Values> weights;
};

Trained train_mnist_network(Device device) {
  set_default_device(device);
  set_seed(1);
  const nn::Sequential model{nn::Conv2D(32, 3, {.activation = nn::relu}),
                             nn::MaxPool2D(2),
                             nn::Conv2D(64, 3, {.activation = nn::relu}),
                             nn::MaxPool2D(2),
                             nn::Flatten(),
                             nn::Dropout(0.5),
                             nn::Dense(10)};
  // Adam divides by the gradient's size, so with a tiny epsilon it would magnify the rounding of tiny
  // gradients.
  const nn::Trainer trainer(model, nn::Adam({.epsilon = 1e-3}), nn::cross_entropy,
                            {.precision = PrecisionPolicy::full});
  const data::Batch batch{random_uniform({4, 28, 28, 1}, {.device = Device::cpu()}),
                          Tensor::from({3, 1, 4, 9})};
  Trained trained;
  for (int step = 0; step < 3; ++step) trained.losses.push_back(trainer.train_on_batch(batch)["loss"]);
  for (const auto& [name, parameter] : model.parameters()) {
    EXPECT_EQ(parameter.value().device(), device) << name;
    trained.weights.push_back(values(parameter.value()));
  }
  return trained;
}

TEST(Devices, TheMnistNetworkTrainsOnEachGpuAsOnTheCpu) {
  if (default_device().is_cpu()) GTEST_SKIP() << "needs a GPU";
  const Trained expected = train_mnist_network(Device::cpu());
  for (const Device device : devices()) {
    if (device.is_cpu()) continue;
    const Trained actual = train_mnist_network(device);
    EXPECT_TRUE(near(actual.losses, expected.losses, 1e-5)) << device;
    for (std::size_t i = 0; i < expected.weights.size(); ++i) {
      EXPECT_TRUE(near(actual.weights[i], expected.weights[i], 1e-5)) << device << ", parameter " << i;
    }
  }
}

TEST(Devices, ValuesAndGradientsPassBetweenGpusButOpsDoNotMixThem) {
  if (default_device().is_cpu() || devices().size() < 3) GTEST_SKIP() << "needs two GPUs";
  const Tensor x = tensor({1, 2, 3}).set_requires_grad();
  const Tensor y = (x * 2).to(Device::cuda(1));
  sum(y * y).backward();
  EXPECT_EQ(values(y), (Values{2, 4, 6}));
  EXPECT_EQ(values(x.grad()), (Values{8, 16, 24}));
  EXPECT_ERROR(x + y, DeviceError, "cuda:0", "cuda:1");
}

}  // namespace
}  // namespace tare::test
