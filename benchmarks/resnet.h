// ResNet-18, with the parameter names and constants of its published PyTorch weights, and ResNet-50.
#pragma once

#include <tare/tare.h>

namespace resnet {

using namespace tare;

inline nn::Conv2D convolution(std::int64_t filters, std::int64_t size, std::int64_t stride) {
  return {filters,
          size,
          {.strides = stride, .padding = size / 2, .use_bias = false, .kernel_initializer = nn::he_normal}};
}

inline nn::BatchNorm batch_norm() { return nn::BatchNorm({.momentum = 0.9, .epsilon = 1e-5}); }

struct Block : nn::Module {
  Block(std::int64_t filters, std::int64_t stride)
      : conv1(add("conv1", convolution(filters, 3, stride))),
        conv2(add("conv2", convolution(filters, 3, 1))) {
    if (stride > 1) downsample.add(convolution(filters, 1, stride)).add(batch_norm());
  }

  Tensor forward(const Tensor& x) const override {
    const Tensor shortcut = downsample(x);
    return relu(bn2(conv2(relu(bn1(conv1(x))))) + shortcut);
  }

  nn::Conv2D conv1, conv2;
  nn::BatchNorm bn1 = add("bn1", batch_norm()), bn2 = add("bn2", batch_norm());
  nn::Sequential downsample = add("downsample", nn::Sequential());
};

struct Bottleneck : nn::Module {
  Bottleneck(std::int64_t filters, std::int64_t stride, bool projects)
      : body(add("body", nn::Sequential{convolution(filters, 1, 1), batch_norm(), nn::relu,
                                        convolution(filters, 3, stride), batch_norm(), nn::relu,
                                        convolution(4 * filters, 1, 1), batch_norm()})) {
    if (projects) downsample.add(convolution(4 * filters, 1, stride)).add(batch_norm());
  }

  Tensor forward(const Tensor& x) const override {
    const Tensor shortcut = downsample(x);
    return relu(body(x) + shortcut);
  }

  nn::Sequential body, downsample = add("downsample", nn::Sequential());
};

inline nn::Sequential fifty(std::int64_t classes, std::int64_t filters) {
  nn::Sequential model{convolution(filters, 7, 2), batch_norm(), nn::relu,
                       nn::MaxPool2D(3, {.strides = 2, .padding = 1})};
  for (int stage = 0; const int blocks : {3, 4, 6, 3}) {
    for (int i = 0; i < blocks; ++i)
      model.add(Bottleneck(filters << stage, i == 0 && stage > 0 ? 2 : 1, i == 0));
    ++stage;
  }
  return model.add(nn::GlobalAveragePool()).add(nn::Dense(classes));
}

}  // namespace resnet

struct ResNet18 : tare::nn::Module {
  explicit ResNet18(std::int64_t classes, std::int64_t filters = 64) {
    using namespace resnet;
    layers = {add("conv1", convolution(filters, 7, 2)), add("bn1", batch_norm()), nn::relu,
              nn::MaxPool2D(3, {.strides = 2, .padding = 1})};
    for (int stage = 0; stage < 4; ++stage) {
      layers.emplace_back(
          add("layer" + std::to_string(stage + 1),
              nn::Sequential{Block(filters << stage, stage > 0 ? 2 : 1), Block(filters << stage, 1)}));
    }
    layers.insert(layers.end(), {nn::GlobalAveragePool(), add("fc", nn::Dense(classes))});
  }

  tare::Tensor forward(const tare::Tensor& images) const override {
    tare::Tensor x = images;
    for (const tare::nn::Layer& layer : layers) x = layer(x);
    return x;
  }

  std::vector<tare::nn::Layer> layers;
};
