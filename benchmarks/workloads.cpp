#include "workloads.h"

#include <tare/tare.h>

#include "resnet.h"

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

Step audio_conv1d(std::int64_t batch) {
  const nn::Sequential model{
      nn::Conv1D(32, 40, {.strides = 4, .activation = nn::relu}),
      nn::MaxPool1D(4),
      nn::Conv1D(32, 20, {.activation = nn::relu}),
      nn::MaxPool1D(4),
      nn::Flatten(),
      nn::Dense(28, {.activation = nn::relu}),
      nn::Dense(2),
  };
  return training_step({model, nn::Adam(), nn::cross_entropy},
                       {random_normal({batch, 16000, 1}), labels(2, {batch})});
}

Step resnet18(std::int64_t batch) {
  return training_step({ResNet18(10), nn::SGD({.learning_rate = 1e-3, .momentum = 0.9}), nn::cross_entropy},
                       {random_normal({batch, 64, 64, 3}), labels(10, {batch})});
}

constexpr std::int64_t vocabulary = 8000;

Step lstm_lm(std::int64_t batch) {
  const nn::Sequential model{nn::Embedding(vocabulary, 100), nn::LSTM(150, {.return_sequences = true}),
                             nn::Dense(vocabulary)};
  return training_step({model, nn::Adam(), nn::cross_entropy},
                       {labels(vocabulary, {batch, 35}), labels(vocabulary, {batch, 35})});
}

struct Translator : nn::Module {
  nn::Sequential encoder =
      add("encoder",
          nn::Sequential{nn::Embedding(vocabulary, 128),
                         nn::GRU(128, {.bidirectional = true, .return_sequences = true}), nn::Dense(128)});
  nn::Sequential decoder = add(
      "decoder", nn::Sequential{nn::Embedding(vocabulary, 128), nn::GRU(128, {.return_sequences = true})});
  nn::Attention attention = add("attention", nn::Attention());
  nn::Sequential head =
      add("head", nn::Sequential{nn::Dense(128, {.activation = nn::tanh}), nn::Dense(vocabulary)});

  Fields forward(const Fields& in) const override {
    const Tensor memory = encoder(in["source"]);
    const Tensor state = decoder(in["target"]);
    return head(concat({state, attention(state, memory)}, -1));
  }
};

Step gru_seq2seq(std::int64_t batch) {
  const auto tokens = [&] { return labels(vocabulary, {batch, 50}); };
  return training_step({Translator(), nn::Adam(), nn::cross_entropy},
                       {{{"source", tokens()}, {"target", tokens()}}, tokens()});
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
  static const std::vector<Workload> all = {
      {"tiny-mlp", 1000, tiny_mlp},       {"deep-mlp", 32, deep_mlp},          {"mnist-cnn", 128, mnist_cnn},
      {"audio-conv1d", 32, audio_conv1d}, {"resnet18", 16, resnet18},          {"lstm-lm", 20, lstm_lm},
      {"gru-seq2seq", 32, gru_seq2seq},   {"add-chain", 10'000'000, add_chain}};
  return all;
}
