// A GPT-2 and a vision transformer, from the same pre-norm block.
#pragma once

#include <tare/tare.h>

namespace transformers {

using namespace tare;

/// Its heads have 64 features.
struct Block : nn::Module {
  Block(std::int64_t width, bool is_causal) : width(width), is_causal(is_causal) {}

  std::int64_t width;
  bool is_causal;
  nn::LayerNorm norm = add("norm", nn::LayerNorm());
  nn::MultiHeadAttention attention =
      add("attention", nn::MultiHeadAttention(std::max<std::int64_t>(width / 64, 1), 64));
  nn::Sequential mlp = add(
      "mlp", nn::Sequential{nn::LayerNorm(), nn::Dense(4 * width, {.activation = "gelu"}), nn::Dense(width)});

  Tensor forward(const Tensor& x) const override {
    const Tensor h = x + attention(norm(x), {.use_causal_mask = is_causal});
    return h + mlp(h);
  }
};

struct GptSize {
  std::int64_t words, length, width, depth;
};

struct Gpt : nn::Module {
  explicit Gpt(const GptSize& size) : size(size) {
    for (int i = 0; i < size.depth; ++i) layers.add(Block(size.width, true));
    layers.add(nn::LayerNorm()).add(nn::Dense(size.words));
  }

  GptSize size;
  nn::Embedding tokens = add("tokens", nn::Embedding(size.words, size.width));
  nn::Embedding positions = add("positions", nn::Embedding(size.length, size.width));
  nn::Sequential layers = add("layers", nn::Sequential());

  Tensor forward(const Tensor& ids) const override {
    return layers(tokens(ids) + positions(arange(size.length, {.device = ids.device()})));
  }
};

/// Six blocks over the 196 patches of an image of 112 x 112.
struct VisionTransformer : nn::Module {
  static constexpr std::int64_t count = 196;

  VisionTransformer(std::int64_t width, std::int64_t classes) : width(width) {
    for (int i = 0; i < 6; ++i) layers.add(Block(width, false));
    layers.add(nn::LayerNorm()).add(nn::GlobalAveragePool()).add(nn::Dense(classes));
  }

  std::int64_t width;
  nn::Conv2D patches = add("patches", nn::Conv2D(width, 8, {.strides = 8}));
  nn::Embedding positions = add("positions", nn::Embedding(count, width));
  nn::Sequential layers = add("layers", nn::Sequential());

  Tensor forward(const Tensor& images) const override {
    const Tensor x = reshape(patches(images), {images.shape()[0], count, width});
    return layers(x + positions(arange(count, {.device = images.device()})));
  }
};

}  // namespace transformers

using transformers::Gpt, transformers::GptSize, transformers::VisionTransformer;
