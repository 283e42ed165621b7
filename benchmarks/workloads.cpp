#include "workloads.h"

#include <tare/tare.h>

using namespace tare;

namespace {

Tensor labels(std::int64_t classes, const Shape& shape) {
  return (random_uniform(shape) * classes).to(int64);
}

Step training_step(const nn::Trainer& trainer, const data::Batch& batch) {
  return [=] { return trainer.train_on_batch(batch)["loss"]; };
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

}  // namespace

const std::vector<Workload>& workloads() {
  static const std::vector<Workload> all = {{"deep-mlp", 32, deep_mlp}, {"mnist-cnn", 128, mnist_cnn}};
  return all;
}
