// Trains a GAN with a gradient penalty, using two optimizers and a custom training loop. The generator learns
// to sample points from a ring of radius 2. The program prints the points' distance from the centre and, to
// reveal mode collapse, the fraction of them in the emptiest of 8 equal sectors.
#include <tare/tare.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iostream>
#include <numbers>

using namespace tare;

namespace {

constexpr int batch = 128, steps = 2000, latent = 4;

Tensor ring(int count) {
  const Tensor angle = 2 * std::numbers::pi * random_uniform({count});
  const Tensor radius = 2 + 0.1 * random_normal({count});
  return stack({radius * cos(angle), radius * sin(angle)}, 1);
}

nn::Sequential mlp(int outputs) {
  return {nn::Dense(48), nn::leaky_relu, nn::Dense(48), nn::leaky_relu, nn::Dense(outputs)};
}

Tensor loss(const Tensor& logits, double target) {
  return nn::binary_cross_entropy.mean(logits, full(logits.shape(), target));
}

/// Keeps the discriminator's slope small between real and fake points, so that the generator gets a useful
/// gradient everywhere. This is WGAN-GP's penalty, except that only slopes above 1 are penalised.
Tensor gradient_penalty(const nn::Module& discriminator, const Tensor& real, const Tensor& fake) {
  const Tensor between = (real + random_uniform({batch, 1}) * (fake.detach() - real)).set_requires_grad();
  const Tensor slope = grad(sum(discriminator(between)), {between}, {.create_graph = true})[0];
  return mean(square(relu(norm(slope, 1) - 1)));
}

double emptiest_sector(const Tensor& points) {
  const std::vector<float> xy = points.to_vector<float>();
  std::array<int, 8> counts{};
  for (std::size_t i = 0; i < xy.size(); i += 2)
    ++counts[static_cast<int>(4 + 4 * std::atan2(xy[i + 1], xy[i]) / std::numbers::pi) % 8];
  return std::ranges::min(counts) / static_cast<double>(points.shape()[0]);
}

}  // namespace

int main() {
  const nn::Sequential generator = mlp(2), discriminator = mlp(1);
  const nn::Adam generator_adam({.learning_rate = nn::cosine_decay(1e-3, steps), .beta_1 = 0.5});
  const nn::Adam discriminator_adam({.learning_rate = nn::cosine_decay(4e-3, steps), .beta_1 = 0.5});

  for (int step = 0; step < steps; ++step) {
    const nn::Training training;  // Puts layers such as Dropout and BatchNorm in training mode.
    const Tensor real = ring(batch), fake = generator(random_normal({batch, latent}));
    const Tensor discriminator_loss = loss(discriminator(real), 1) + loss(discriminator(fake.detach()), 0);
    (discriminator_loss + 0.1 * gradient_penalty(discriminator, real, fake)).backward();
    discriminator_adam.step(discriminator);

    loss(discriminator(fake), 1).backward();
    generator_adam.step(generator);
    discriminator.clear_grad();  // The generator's backward pass also left gradients in the discriminator.
  }

  const NoGrad no_grad;
  const Tensor points = generator(random_normal({4000, latent}));
  const Tensor radius = norm(points, 1);
  std::cout << "The ring has radius 2, spread 0.1, and 0.125 of its points in each sector.\n"
            << "radius " << mean(radius).item<float>() << " spread " << stddev(radius).item<float>()
            << " emptiest_sector " << emptiest_sector(points) << '\n';
}
