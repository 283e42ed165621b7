// Trains a convolutional autoencoder to denoise small images of discs. It then uses the encoder on its own to
// compress each image to 8 numbers, and the decoder to reconstruct the image from them.
#include <tare/tare.h>

#include <iostream>

using namespace tare;

namespace {

constexpr int side = 16, code_size = 8;

/// Draws `count` images of one disc each, with a random centre and radius.
Tensor discs(int count) {
  const auto between = [&](double low, double high) {
    return low + (high - low) * random_uniform({count, 1, 1, 1});
  };
  const Tensor row = between(4, 11), column = between(4, 11), radius = between(2, 5);
  const Tensor rows = reshape(arange(side), {side, 1, 1}), columns = reshape(arange(side), {side, 1});
  return clip(radius - sqrt(square(rows - row) + square(columns - column)), 0, 1);
}

Tensor with_noise(const Tensor& images) { return clip(images + 0.4 * random_normal(images.shape()), 0, 1); }

double squared_error(const Tensor& guess, const Tensor& truth) {
  // predict() returns its result on the CPU, but `truth` is on the GPU if there is one.
  return mean(square(guess.to(truth.device()) - truth)).item<double>();
}

}  // namespace

int main() {
  const Tensor train = discs(2000), test = discs(500), noisy_test = with_noise(test);

  const nn::Sequential encoder{
      nn::Conv2D(8, 3, {.strides = 2, .padding = Padding::same, .activation = nn::relu}),
      nn::Conv2D(16, 3, {.strides = 2, .padding = Padding::same, .activation = nn::relu}), nn::Flatten(),
      nn::Dense(code_size)};
  // The decoder outputs logits, because binary_cross_entropy applies the sigmoid itself.
  const nn::Sequential decoder{
      nn::Dense(4 * 4 * 16, {.activation = nn::relu}), nn::Reshape({4, 4, 16}),
      nn::Conv2DTranspose(8, 3, {.strides = 2, .padding = Padding::same, .activation = nn::relu}),
      nn::Conv2DTranspose(1, 3, {.strides = 2, .padding = Padding::same})};

  // Copies of a layer share its weights, so training `autoencoder` also trains `encoder` and `decoder`.
  const nn::Sequential autoencoder{encoder, decoder};
  const nn::Trainer trainer(autoencoder, nn::Adam({.learning_rate = 5e-3}), nn::binary_cross_entropy);
  trainer.fit(with_noise(train), train, {.epochs = 8, .validation_split = 0.1});

  const Tensor codes = nn::predict(encoder, noisy_test);
  const Tensor restored = sigmoid(nn::predict(decoder, codes));
  std::cout << "images " << test.shape() << " became codes " << codes.shape() << '\n';

  // The mean image is the baseline: the best a decoder could do if the codes carried no information.
  std::cout << "denoised_mse " << squared_error(restored, test) << " mean_image_mse "
            << squared_error(mean(train, 0), test) << '\n';
}
