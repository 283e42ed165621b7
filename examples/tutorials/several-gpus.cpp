// Trains a network on one device and then on several. docs/tutorials/several-gpus.md explains each step.
#include <tare/tare.h>

#include <iostream>

using namespace tare;

namespace {

/// Trains a new model with the strategy, and returns its predictions for the points.
Tensor train(const Tensor& points, const Tensor& labels, const nn::Strategy& strategy) {
  set_seed(0);
  const nn::Sequential model{nn::Dense(64, {.use_bias = false}), nn::BatchNorm(), nn::gelu, nn::Dropout(0.1),
                             nn::Dense(2)};
  const nn::Trainer trainer(model, nn::SGD({.learning_rate = 0.1, .momentum = 0.9}), nn::cross_entropy,
                            {.metrics = {nn::accuracy}, .strategy = strategy});
  trainer.fit(points, labels, {.epochs = 3, .batch_size = 100});
  return softmax(trainer.predict(points));
}

/// Returns every process of an MPI job, or else every GPU, or else two halves of the CPU.
nn::Strategy all_devices() {
  nn::Strategy processes = distributed::MultiWorkerMirroredStrategy();
  if (processes.replicas() > 1) return processes;
  if (default_device().is_cpu()) return distributed::MirroredStrategy({.replicas = 2});
  return distributed::MirroredStrategy();
}

}  // namespace

int main() {
  const nn::Strategy several = all_devices();

  set_seed(1);
  const Tensor points = random_normal({2001, 2}, {.device = Device::cpu()});
  const Tensor labels = (norm(points, 1) < 1).to(int64);  // Class 1 is inside the unit circle.

  const Tensor on_one = train(points, labels, nn::Strategy());
  const Tensor on_several = train(points, labels, several);
  if (several.is_chief()) {
    std::cout << "Replicas: " << several.replicas() << '\n'
              << "Largest difference: " << max(abs(on_one - on_several)).item<float>() << '\n';
  }
}
