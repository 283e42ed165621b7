// Tare's side of check.py, which has the same models in PyTorch.
//
//   pytorch_exchange save|load MODEL WEIGHTS INPUTS OUTPUTS
#include <iostream>

#include "resnet.h"

using namespace tare;

namespace {

/// Carries one tensor, "x", to or from a file.
struct Parcel : nn::Module {
  explicit Parcel(DType dtype, const Tensor& content = {})
      : x(add_buffer("x", [content](const Shape&, const TensorOptions&) { return content; }, {dtype})) {
    if (content.defined()) x(content.shape());
  }
  nn::Parameter x;
};

struct Text : nn::Module {
  static constexpr auto both_ways = [](std::int64_t layers) {
    return nn::RecurrentOptions{.num_layers = layers, .bidirectional = true, .return_sequences = true};
  };
  nn::Embedding embedding = add("embedding", nn::Embedding(20, 8));
  nn::GRU gru = add("gru", nn::GRU(5, both_ways(2)));
  nn::LSTM lstm = add("lstm", nn::LSTM(4, both_ways(1)));
  nn::MultiHeadAttention own = add("own", nn::MultiHeadAttention(2, 4));
  nn::MultiHeadAttention cross = add("cross", nn::MultiHeadAttention(4, 2));
  nn::LayerNorm norm = add("norm", nn::LayerNorm({.epsilon = 1e-5}));
  nn::Dense head = add("head", nn::Dense(20, {.tied_weight = embedding.weight()}));

  Tensor forward(const Tensor& ids) const override {
    const Tensor memory = gru(embedding(ids));
    Tensor x = lstm(memory);
    x = x + own(x);
    return head(norm(x + cross(x, memory)));
  }
};

nn::Layer model_named(const std::string& name) {
  if (name == "resnet18") return ResNet18(1000);
  if (name == "text") return Text();
  if (name == "signal") {
    return nn::Sequential{nn::Conv1D(4, 3),
                          nn::relu,
                          nn::Conv1DTranspose(6, 3, {.strides = 2, .groups = 2}),
                          nn::Flatten(),
                          nn::BatchNorm({.epsilon = 1e-5}),
                          nn::Dense(5)};
  }
  return nn::Sequential{nn::Conv2D(6, 3),
                        nn::BatchNorm({.epsilon = 1e-5}),
                        nn::relu,
                        nn::MaxPool2D(2),
                        nn::Conv2D(4, {2, 3}, {.groups = 2}),
                        nn::Flatten(),
                        nn::Dropout(0.5),
                        nn::Dense(5)};
}

/// Initial zeros and ones would hide a mix-up.
void scramble(const nn::Module& model) {
  for (const auto& named : model.parameters())
    named.parameter.update([](const Tensor& x) { return random_uniform(x.shape(), like(x)) - 0.5; });
  for (const auto& named : model.buffers())
    named.parameter.update([](const Tensor& x) { return random_uniform(x.shape(), like(x)) + 0.5; });
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 6) throw ValueError("usage: pytorch_exchange save|load MODEL WEIGHTS INPUTS OUTPUTS");
  const nn::Layer model = model_named(argv[2]);
  const Parcel inputs(nn::inspect(argv[4]).tensors.at(0).dtype);
  nn::load(inputs, argv[4], {.device = Device::cpu()});
  if (std::string_view(argv[1]) == "save") {
    model->summary(inputs.x.value());
    scramble(*model);
    nn::save(*model, argv[3], {.layout = nn::Layout::pytorch});
  } else {
    nn::load(*model, argv[3], {.layout = nn::Layout::pytorch});
  }
  nn::save(Parcel(float32, nn::predict(*model, inputs.x.value())), argv[5]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
