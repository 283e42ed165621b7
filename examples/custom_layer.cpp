// Shows how to write your own layer, with a parameter, a buffer and an extra loss term. The layer is used in
// a model with named inputs and outputs.
#include <tare/tare.h>

#include <iostream>

using namespace tare;

/// Multiplies each channel by a learned gate. An L1 penalty pushes the gates towards 0, and a buffer tracks
/// each channel's average activity.
struct Gate : nn::Module {
  nn::Parameter opening = add_parameter("opening", nn::constant(2));
  nn::Parameter activity = add_buffer("activity", nn::constant(0));

  Tensor forward(const Tensor& x) const override {
    const Shape channels{x.shape()[-1]};
    Tensor y = x * sigmoid(opening(channels));
    nn::add_loss(1e-3 * mean(abs(y), -1));
    activity(channels);  // The first call gives the buffer its shape, and creates it.
    if (nn::Training::active())
      activity.update([&](const Tensor& old) { return 0.9 * old + 0.1 * mean(abs(y), 0); });
    return y;
  }
};

/// Predicts a listing's price, and whether it sells, from its text and some numeric features.
struct Listing : nn::Module {
  nn::Embedding words = add("words", nn::Embedding(20, 8));
  nn::GRU encoder = add("encoder", nn::GRU(16));
  Gate gate = add("gate", Gate());
  nn::Dense price = add("price", nn::Dense(1)), sold = add("sold", nn::Dense(1));

  Fields forward(const Fields& in) const override {
    const Tensor h = gate(concat({encoder(words(in["text"])), in["numbers"]}, -1));
    return {{"price", price(h)}, {"sold", sold(h)}};
  }
};

int main() {
  // Synthetic listings of one to six words. The price is the sum of the numeric features, and a listing sells
  // if the id of its first word is below 10.
  const TensorOptions host{.device = Device::cpu()};
  const Tensor lengths = (1 + 6 * random_uniform({2000}, host)).to(int64);
  const Tensor text = with_lengths((20 * random_uniform({2000, 6}, host)).to(int64), lengths);
  const Tensor numbers = random_normal({2000, 3}, host);
  const Fields inputs{{"text", text}, {"numbers", numbers}};
  const Fields targets{{"price", sum(numbers, -1, {.keepdims = true})},
                       {"sold", expand_dims(select(text, 1, 0), 1) < 10}};

  const nn::Trainer trainer(Listing(), nn::RMSprop({.learning_rate = 0.01}),
                            {{"price", nn::mse, 0.5}, {"sold", nn::binary_cross_entropy}},
                            {.metrics = {{"price", nn::mae}, {"sold", nn::accuracy}}});
  const nn::History history =
      trainer.fit(inputs, targets, {.epochs = 8, .batch_size = 50, .validation_split = 0.1});
  std::cout << history.epochs.back() << '\n';
}
