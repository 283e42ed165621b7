#include <tare/tare.h>

#include <iostream>
using namespace tare;

int main() {
  auto mnist = data::mnist("datasets/mnist");
  auto train = mnist.train.shuffle().batch(128);

  // clang-format off
  nn::Sequential model{nn::Conv2D(32, 3, {.activation = nn::relu}), nn::MaxPool2D(2),
                       nn::Conv2D(64, 3, {.activation = nn::relu}), nn::MaxPool2D(2),
                       nn::Flatten(), nn::Dropout(0.5), nn::Dense(10)};
  // clang-format on

  nn::Trainer trainer(model, nn::Adam({.learning_rate = 1e-3}), nn::cross_entropy,
                      {.metrics = {nn::accuracy}, .strategy = distributed::MirroredStrategy()});

  memory::set_limit(256_MiB);        // for each device
  std::cout << trainer.plan(train);  // itemised bytes, before any parameter is allocated
  trainer.fit(train, {.epochs = 5, .validation_data = mnist.test.batch(500)});
  nn::save(model, "mnist.safetensors");
}
