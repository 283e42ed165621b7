#include "workloads.h"

#include <tare/tare.h>

#include "convnets.h"
#include "resnet.h"
#include "transformers.h"

using namespace tare;

namespace {

Tensor labels(std::int64_t classes, const Shape& shape) {
  return (random_uniform(shape) * classes).to(int64);
}

Step training_step(const Setting& setting, const nn::Layer& model, const nn::Optimizer& optimizer,
                   const nn::Loss& loss, const data::Batch& made) {
  const nn::Trainer trainer(model, optimizer, loss,
                            {.strategy = setting.strategy,
                             .memory = setting.memory,
                             .check_finite = setting.check_finite,
                             .precision = setting.precision});
  const data::Batch batch{made.inputs.to(setting.batch_on), made.targets.to(setting.batch_on)};
  return {[=] { return trainer.train_on_batch(batch)["loss"]; }, [=] { return trainer.recordings(); },
          [=](const nn::PlanOptions& options) { return trainer.plan(batch, options); }, model};
}

Step tiny_mlp(const Setting& setting) {
  nn::Sequential model;
  for (int i = 0; i < 3; ++i)
    model.add(nn::Dense(setting.scaled(16))).add(nn::PReLU({.alpha_initializer = nn::constant(0.25)}));
  model.add(nn::Dense(1));
  return training_step(setting, model, nn::Adam(), nn::binary_cross_entropy,
                       {random_normal({setting.batch, 100}), labels(2, {setting.batch, 1}).to(float32)});
}

Step deep_mlp(const Setting& setting) {
  nn::Sequential model;
  for (const int units : {64, 1024, 1024, 1024, 1024, 1024})
    model.add(nn::Dense(setting.scaled(units), {.activation = nn::relu}));
  model.add(nn::Dense(10));
  return training_step(setting, model, nn::SGD({.learning_rate = 1e-3}), nn::cross_entropy,
                       {random_normal({setting.batch, 100}), labels(10, {setting.batch})});
}

Step mnist_cnn(const Setting& setting) {
  const nn::Sequential model{
      nn::Conv2D(setting.scaled(32), 3, {.activation = nn::relu}),
      nn::MaxPool2D(2),
      nn::Conv2D(setting.scaled(64), 3, {.activation = nn::relu}),
      nn::MaxPool2D(2),
      nn::Flatten(),
      nn::Dropout(0.5),
      nn::Dense(10),
  };
  return training_step(setting, model, nn::Adam(), nn::cross_entropy,
                       {random_normal({setting.batch, 28, 28, 1}), labels(10, {setting.batch})});
}

Step audio_conv1d(const Setting& setting) {
  const nn::Sequential model{
      nn::Conv1D(setting.scaled(32), 40, {.strides = 4, .activation = nn::relu}),
      nn::MaxPool1D(4),
      nn::Conv1D(setting.scaled(32), 20, {.activation = nn::relu}),
      nn::MaxPool1D(4),
      nn::Flatten(),
      nn::Dense(setting.scaled(28), {.activation = nn::relu}),
      nn::Dense(2),
  };
  return training_step(setting, model, nn::Adam(), nn::cross_entropy,
                       {random_normal({setting.batch, 16000, 1}), labels(2, {setting.batch})});
}

Step resnet18(const Setting& setting) {
  return training_step(setting, ResNet18(10, setting.scaled(64)),
                       nn::SGD({.learning_rate = 1e-3, .momentum = 0.9}), nn::cross_entropy,
                       {random_normal({setting.batch, 64, 64, 3}), labels(10, {setting.batch})});
}

Step resnet50(const Setting& setting) {
  return training_step(setting, resnet::fifty(1000, setting.scaled(64)),
                       nn::SGD({.learning_rate = 1e-3, .momentum = 0.9}), nn::cross_entropy,
                       {random_normal({setting.batch, 224, 224, 3}), labels(1000, {setting.batch})});
}

constexpr std::int64_t vocabulary = 8000;

Step lstm_lm(const Setting& setting) {
  const nn::Sequential model{nn::Embedding(vocabulary, setting.scaled(100)),
                             nn::LSTM(setting.scaled(150), {.return_sequences = true}),
                             nn::Dense(vocabulary)};
  return training_step(setting, model, nn::Adam(), nn::cross_entropy,
                       {labels(vocabulary, {setting.batch, 35}), labels(vocabulary, {setting.batch, 35})});
}

Step large_lstm(const Setting& setting) {
  const std::int64_t units = setting.scaled(1024);
  const nn::Sequential model{nn::Embedding(vocabulary, units),
                             nn::LSTM(units, {.num_layers = 2, .return_sequences = true}),
                             nn::Dense(vocabulary)};
  return training_step(setting, model, nn::Adam(), nn::cross_entropy,
                       {labels(vocabulary, {setting.batch, 100}), labels(vocabulary, {setting.batch, 100})});
}

struct Translator : nn::Module {
  explicit Translator(std::int64_t units) : units(units) {}

  std::int64_t units;
  nn::Sequential encoder =
      add("encoder", nn::Sequential{nn::Embedding(vocabulary, units),
                                    nn::GRU(units, {.bidirectional = true, .return_sequences = true}),
                                    nn::Dense(units)});
  nn::Sequential decoder = add("decoder", nn::Sequential{nn::Embedding(vocabulary, units),
                                                         nn::GRU(units, {.return_sequences = true})});
  nn::Attention attention = add("attention", nn::Attention());
  nn::Sequential head =
      add("head", nn::Sequential{nn::Dense(units, {.activation = nn::tanh}), nn::Dense(vocabulary)});

  Fields forward(const Fields& in) const override {
    const Tensor memory = encoder(in["source"]);
    const Tensor state = decoder(in["target"]);
    return head(concat({state, attention(state, memory)}, -1));
  }
};

Step gru_seq2seq(const Setting& setting) {
  const auto tokens = [&] { return labels(vocabulary, {setting.batch, 50}); };
  return training_step(setting, Translator(setting.scaled(128)), nn::Adam(), nn::cross_entropy,
                       {{{"source", tokens()}, {"target", tokens()}}, tokens()});
}

Step language_model(const Setting& setting, const GptSize& size) {
  const auto tokens = [&] { return labels(size.words, {setting.batch, size.length}); };
  return training_step(setting, Gpt(size), nn::AdamW(), nn::cross_entropy, {tokens(), tokens()});
}

Step gpt(const Setting& setting) {
  return language_model(setting, {vocabulary, 256, setting.scaled(256), 4});
}

Step long_gpt(const Setting& setting) {
  return language_model(setting, {vocabulary, 2048, setting.scaled(256), 4});
}

Step transformer(const Setting& setting) {
  return language_model(setting, {32'000, 256, setting.scaled(512), 6});
}

Step vit(const Setting& setting) {
  return training_step(setting, VisionTransformer(setting.scaled(192), 100), nn::AdamW(), nn::cross_entropy,
                       {random_normal({setting.batch, 112, 112, 3}), labels(100, {setting.batch})});
}

Step mobilenet(const Setting& setting) {
  return training_step(setting, mobilenet_v2(setting, 100), nn::AdamW(), nn::cross_entropy,
                       {random_normal({setting.batch, 128, 128, 3}), labels(100, {setting.batch})});
}

Step unet(const Setting& setting) {
  const nn::Sequential model{UNet(setting.scaled(32), 3), nn::Conv2D(4, 1)};
  return training_step(setting, model, nn::AdamW(), nn::cross_entropy,
                       {random_normal({setting.batch, 128, 128, 3}), labels(4, {setting.batch, 128, 128})});
}

Step wide_mlp(const Setting& setting) {
  nn::Sequential model;
  for (int i = 0; i < 3; ++i) model.add(nn::Dense(setting.scaled(2048), {.activation = nn::relu}));
  return training_step(setting, model.add(nn::Dense(10)), nn::AdamW(), nn::cross_entropy,
                       {random_normal({setting.batch, 784}), labels(10, {setting.batch})});
}

Step stacked_lstm(const Setting& setting) {
  constexpr std::int64_t words = 256, length = 64;
  const nn::Sequential model{nn::Embedding(words, setting.scaled(256)),
                             nn::LSTM(setting.scaled(512), {.num_layers = 2, .return_sequences = true}),
                             nn::Dense(words)};
  return training_step(setting, model, nn::AdamW(), nn::cross_entropy,
                       {labels(words, {setting.batch, length}), labels(words, {setting.batch, length})});
}

Step add_chain(const Setting& setting) {
  const auto chain = compile([](Tensor z, const Tensor& x) {
    for (int i = 0; i < 1000; ++i) z = z + x;
    return sum(z);
  });
  return {[=, z = random_uniform({setting.batch}), x = random_uniform({setting.batch})] {
            return chain(z, x).item<double>();
          },
          [=] { return chain.recordings(); }};
}

}  // namespace

const std::vector<Workload>& workloads() {
  static const std::vector<Workload> all = {
      {"tiny-mlp", 1000, tiny_mlp},     {"deep-mlp", 32, deep_mlp},
      {"mnist-cnn", 128, mnist_cnn},    {"audio-conv1d", 32, audio_conv1d},
      {"resnet18", 16, resnet18},       {"lstm-lm", 20, lstm_lm},
      {"gru-seq2seq", 32, gru_seq2seq}, {"add-chain", 10'000'000, add_chain, false}};
  return all;
}

const std::vector<Workload>& medium_workloads() {
  static const std::vector<Workload> all = {{"gpt", 8, gpt},
                                            {"long-gpt", 1, long_gpt},
                                            {"vit", 16, vit},
                                            {"mobilenet", 16, mobilenet},
                                            {"unet", 4, unet},
                                            {"wide-mlp", 512, wide_mlp},
                                            {"stacked-lstm", 32, stacked_lstm}};
  return all;
}

const std::vector<Workload>& large_workloads() {
  static const std::vector<Workload> all = {
      {"resnet50", 64, resnet50}, {"large-lstm", 64, large_lstm}, {"transformer", 32, transformer}};
  return all;
}

std::vector<std::string> training_names() {
  std::vector<std::string> names;
  for (const Workload& workload : workloads()) {
    if (workload.trains) names.push_back(workload.name);
  }
  return names;
}
