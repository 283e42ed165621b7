#include "workloads.h"

#include <tare/tare.h>

using namespace tare;

namespace {

Tensor labels(std::int64_t classes, const Shape& shape) {
  return (random_uniform(shape) * classes).to(int64);
}

Step training_step(const nn::Trainer& trainer, const data::Batch& batch) {
  return {[=] { return trainer.train_on_batch(batch)["loss"]; }, [=] { return trainer.recordings(); }};
}

Step tiny_mlp(std::int64_t batch) {
  nn::Sequential model;
  for (int i = 0; i < 3; ++i)
    model.add(nn::Dense(16)).add(nn::PReLU({.alpha_initializer = nn::constant(0.25)}));
  model.add(nn::Dense(1));
  return training_step({model, nn::Adam(), nn::binary_cross_entropy},
                       {random_normal({batch, 100}), labels(2, {batch, 1}).to(float32)});
}

Step deep_mlp(std::int64_t batch) {
  nn::Sequential model;
  for (const int units : {64, 1024, 1024, 1024, 1024, 1024})
    model.add(nn::Dense(units, {.activation = nn::relu}));
  model.add(nn::Dense(10));
  return training_step({model, nn::SGD({.learning_rate = 1e-3}), nn::cross_entropy},
                       {random_normal({batch, 100}), labels(10, {batch})});
}

Step mnist_cnn(std::int64_t batch) {
  const nn::Sequential model{
      nn::Conv2D(32, 3, {.activation = nn::relu}),
      nn::MaxPool2D(2),
      nn::Conv2D(64, 3, {.activation = nn::relu}),
      nn::MaxPool2D(2),
      nn::Flatten(),
      nn::Dropout(0.5),
      nn::Dense(10),
  };
  return training_step({model, nn::Adam(), nn::cross_entropy},
                       {random_normal({batch, 28, 28, 1}), labels(10, {batch})});
}

Step add_chain(std::int64_t elements) {
  const auto chain = compile([](Tensor z, const Tensor& x) {
    for (int i = 0; i < 1000; ++i) z = z + x;
    return sum(z);
  });
  return {[=, z = random_uniform({elements}), x = random_uniform({elements})] {
            return chain(z, x).item<double>();
          },
          [=] { return chain.recordings(); }};
}

}  // namespace

const std::vector<Workload>& workloads() {
  static const std::vector<Workload> all = {{"tiny-mlp", 1000, tiny_mlp},
                                            {"deep-mlp", 32, deep_mlp},
                                            {"mnist-cnn", 128, mnist_cnn},
                                            {"add-chain", 10'000'000, add_chain}};
  return all;
}
