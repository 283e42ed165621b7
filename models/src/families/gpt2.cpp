// GPT-2 (Radford et al., 2019): learnt positions, and a LayerNorm before each attention and each MLP.
#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include <cmath>

#include "families/decoder.h"

namespace tare::models {
namespace {

struct Gpt2Settings {
  explicit Gpt2Settings(const Config& config)
      : width(config.count("n_embd", 768)),
        heads(heads_of(config, "n_head", 12, width)),
        inner(config.count("n_inner", 4 * width)),
        activation(activation_of(config, "activation_function", "gelu_new")),
        norm{.epsilon = config.positive("layer_norm_epsilon", 1e-5)},
        attention_dropout(config.dropout("attn_pdrop", 0.1)),
        residual_dropout(config.dropout("resid_pdrop", 0.1)) {
    config.require("add_cross_attention", false);
  }

  std::int64_t width, heads, inner;
  nn::Activation activation;
  nn::LayerNormOptions norm;
  double attention_dropout, residual_dropout;
};

struct Gpt2Block : Nested {
  Gpt2Block(Gpt2Settings settings, double scale) : s(std::move(settings)), scale(scale) {}

  Tensor apply(const Tensor& input, const Context& context) const {
    const Tensors qkv = split(projection(attention_norm(input)), 3, -1);
    const Tensor attended = context.attend(in_heads(qkv[0], s.heads), in_heads(qkv[1], s.heads),
                                           in_heads(qkv[2], s.heads), s.attention_dropout, scale);
    const Tensor x = input + dropout(output(flatten(attended, 2)));
    return x + dropout(down(up(mlp_norm(x))));
  }

  Gpt2Settings s;
  double scale;
  nn::LayerNorm attention_norm = add("ln_1", nn::LayerNorm(s.norm));
  nn::Dense projection = add("attn.c_attn", nn::Dense(3 * s.width));
  nn::Dense output = add("attn.c_proj", nn::Dense(s.width));
  nn::LayerNorm mlp_norm = add("ln_2", nn::LayerNorm(s.norm));
  nn::Dense up = add("mlp.c_fc", nn::Dense(s.inner, {.activation = s.activation}));
  nn::Dense down = add("mlp.c_proj", nn::Dense(s.width));
  nn::Dropout dropout = add("dropout", nn::Dropout(s.residual_dropout));
};

struct Gpt2 final : Decoder {
  Gpt2(const Config& config, const Gpt2Settings& s)
      : tokens(add("transformer.wte", nn::Embedding(config.count("vocab_size", 50257), s.width))),
        places(add("transformer.wpe", nn::Embedding(config.count("n_positions", 1024), s.width))),
        dropout(add("transformer.drop", nn::Dropout(config.dropout("embd_pdrop", 0.1)))),
        norm(add("transformer.ln_f", nn::LayerNorm(s.norm))) {
    layout = {"GPT2LMHeadModel",
              "CAUSAL_LM",
              "transformer",
              true,
              {"*.c_attn.weight", "*.c_proj.weight", "*.c_fc.weight"}};
    max_positions = places.weight().shape()[0];
    for (std::int64_t i = 0; i < config.count("n_layer", 12, most_layers); ++i) {
      double scale = config.get("scale_attn_weights", true) ? 1 / std::sqrt(s.width / s.heads) : 1;
      if (config.get("scale_attn_by_inverse_layer_idx", false)) scale /= static_cast<double>(i + 1);
      blocks.push_back(add(fmt::format("transformer.h.{}", i), Gpt2Block(s, scale)));
    }
    add_head(tokens, config.get("tie_word_embeddings", true));
  }

  Tensor hidden_states(const Tensor& ids, const Context& context) const override {
    Tensor x = dropout(tokens(ids) + places(context.positions));
    for (std::size_t i = 0; i < blocks.size(); ++i) x = blocks[i].apply(x, context.in_layer(i));
    return norm(x);
  }
  std::size_t layers() const override { return blocks.size(); }

  nn::Embedding tokens, places;
  nn::Dropout dropout;
  nn::LayerNorm norm;
  std::vector<Gpt2Block> blocks;
};

}  // namespace

std::shared_ptr<const Decoder> make_gpt2(const Config& config) {
  return std::make_shared<Gpt2>(config, Gpt2Settings(config));
}

}  // namespace tare::models
