// Trains the same network in three ways: on one device, on several with Trainer, and on several with a custom
// loop. All three end with the same weights. Without a GPU, two replicas share the CPU.
#include <tare/tare.h>

#include <iostream>
using namespace tare;

namespace {

constexpr std::int64_t batch_size = 50;  // The global batch, which is split among the replicas.
constexpr std::int64_t epochs = 3;

// The network uses float64, so that rounding errors are far smaller than any real difference.
nn::Sequential network() {
  set_seed(0);
  return {nn::Dense(32, {.use_bias = false, .dtype = float64}), nn::BatchNorm({.dtype = float64}), nn::relu,
          nn::Dense(2, {.dtype = float64})};
}

nn::Sequential with_trainer(const data::Dataset& batches, const nn::Strategy& strategy) {
  const nn::Sequential model = network();
  const nn::Trainer trainer(model, nn::Adam({.learning_rate = 0.01}), nn::cross_entropy,
                            {.metrics = {nn::accuracy}, .strategy = strategy});
  trainer.fit(batches, {.epochs = epochs});
  return model;
}

nn::Sequential by_hand(const data::Dataset& batches, const nn::Strategy& strategy) {
  const nn::Sequential model = network();
  const nn::Adam adam({.learning_rate = 0.01});
  const auto step = compile([&](const Tensor& x, const Tensor& y) {
    const Tensor logits = model(x);
    mean(cross_entropy(logits, y)).backward();  // This mean covers the global batch, across all replicas.
    adam.step(model);
    return argmax(logits, -1) == y;
  });

  const nn::Training training;
  for (std::int64_t epoch = 1; epoch <= epochs; ++epoch) {
    std::int64_t right = 0;
    for (const data::Batch& batch : batches) {
      const Tensors hits = strategy.run([&](const nn::Replica& replica) {
        return step(replica.shard(batch.inputs), replica.shard(batch.targets));
      });
      right += sum(strategy.reduce(nn::Reduction::concat, hits)).item<std::int64_t>();
    }
    std::cerr << "Epoch " << epoch << " by hand: " << right << " of " << batches.samples() << " right\n";
  }
  return model;
}

double largest_difference(const nn::Module& a, const nn::Module& b) {
  double largest = 0;
  for (std::size_t i = 0; i < a.parameters().size(); ++i) {
    const Tensor difference = a.parameters()[i].parameter.value() - b.parameters()[i].parameter.value();
    largest = std::max(largest, max(abs(difference)).item<double>());
  }
  return largest;
}

}  // namespace

int main() {
  // The task is to tell whether a point is inside the unit circle. The last batch has only one sample, so
  // some replicas get none.
  const Tensor points = random_normal({501, 2}, {float64, Device::cpu()});
  const data::Dataset batches = data::from_tensors(points, (norm(points, 1) < 1).to(int64)).batch(batch_size);

  const nn::Strategy strategy = default_device().is_cpu() ? distributed::MirroredStrategy({.replicas = 2})
                                                          : distributed::MirroredStrategy();
  std::cout << "Replicas:";
  for (const Device device : strategy.devices()) std::cout << ' ' << device;
  std::cout << '\n' << std::flush;

  const nn::Sequential alone = with_trainer(batches, {});
  const double of_trainer = largest_difference(with_trainer(batches, strategy), alone);
  const double of_loop = largest_difference(by_hand(batches, strategy), alone);
  std::cout << "Largest difference from one device's weights: " << of_trainer << " with Trainer, " << of_loop
            << " by hand\n";
  return of_trainer < 1e-9 && of_loop < 1e-9 ? 0 : 1;
}
