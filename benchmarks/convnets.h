// MobileNetV2 and a U-Net.
#pragma once

#include <tare/tare.h>

#include "workloads.h"

namespace convnets {

using namespace tare;

inline nn::Sequential normed(std::int64_t filters, std::int64_t size, const nn::Activation& activation,
                             std::int64_t stride = 1, std::int64_t groups = 1) {
  return {nn::Conv2D(filters, size,
                     {.strides = stride, .padding = size / 2, .groups = groups, .use_bias = false}),
          nn::BatchNorm(), activation};
}

struct InvertedResidual : nn::Module {
  InvertedResidual(std::int64_t in, std::int64_t expansion, std::int64_t out, std::int64_t stride)
      : has_shortcut(in == out && stride == 1) {
    const std::int64_t wide = in * expansion;
    if (expansion > 1) body.add(normed(wide, 1, nn::relu6));
    body.add(normed(wide, 3, nn::relu6, stride, wide)).add(normed(out, 1, nn::linear));
  }

  Tensor forward(const Tensor& x) const override { return has_shortcut ? x + body(x) : body(x); }

  bool has_shortcut;
  nn::Sequential body = add("body", nn::Sequential());
};

inline nn::Sequential mobilenet_v2(const Setting& setting, std::int64_t classes) {
  std::int64_t in = setting.scaled(32);
  nn::Sequential model;
  model.add(normed(in, 3, nn::relu6, 2));
  constexpr int stages[][4] = {{1, 16, 1, 1}, {6, 24, 2, 2},  {6, 32, 3, 2}, {6, 64, 4, 2},
                               {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}};
  for (const auto& [expansion, filters, blocks, stride] : stages) {
    for (int i = 0; i < blocks; ++i, in = setting.scaled(filters))
      model.add(InvertedResidual(in, expansion, setting.scaled(filters), i == 0 ? stride : 1));
  }
  return model.add(normed(setting.scaled(1280), 1, nn::relu6))
      .add(nn::GlobalAveragePool())
      .add(nn::Dense(classes));
}

inline nn::Sequential two_convolutions(std::int64_t filters) {
  return {normed(filters, 3, nn::relu), normed(filters, 3, nn::relu)};
}

/// One level, around `depth` more of half the size and twice the filters.
struct UNet : nn::Module {
  UNet(std::int64_t filters, int depth)
      : down(add("down", two_convolutions(filters))),
        inner(add("inner", nn::Sequential{nn::MaxPool2D(2),
                                          depth > 1 ? nn::Layer(UNet(2 * filters, depth - 1))
                                                    : nn::Layer(two_convolutions(2 * filters)),
                                          nn::Conv2DTranspose(filters, 2, {.strides = 2})})),
        up(add("up", two_convolutions(filters))) {}

  Tensor forward(const Tensor& x) const override {
    const Tensor skipped = down(x);
    return up(concat({skipped, inner(skipped)}, -1));
  }

  nn::Sequential down, inner, up;
};

}  // namespace convnets

using convnets::mobilenet_v2, convnets::UNet;
