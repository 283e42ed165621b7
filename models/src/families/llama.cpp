// Llama (Touvron et al., 2023): RMSNorm before each attention and each MLP, rotary position embeddings
// (RoPE), grouped-query attention and a gated MLP.
#include <tare/nn/rotary.h>
#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include <numbers>

#include "families/decoder.h"

namespace tare::models {
namespace {

struct LlamaSettings {
  explicit LlamaSettings(const Config& config)
      : width(config.count("hidden_size", 4096)),
        inner(config.count("intermediate_size", 11008)),
        heads(config.count("num_attention_heads", 32)),
        key_heads(heads_of(config, "num_key_value_heads", heads, heads)),
        head_width(config.count("head_dim", width / heads, 1 << 16)),
        attention{.use_bias = config.get("attention_bias", false)},
        mlp{.use_bias = config.get("mlp_bias", false)},
        activation(activation_of(config, "hidden_act", "silu")),
        norm{.epsilon = config.positive("rms_norm_eps", 1e-6)},
        attention_dropout(config.dropout("attention_dropout", 0)) {
    config.require("rope_interleaved", false);
    config.require("partial_rotary_factor", 1);
    config.require("sliding_window");
    config.require("attention_chunk_size");
  }

  std::int64_t query_width() const { return heads * head_width; }
  std::int64_t key_width() const { return key_heads * head_width; }

  std::int64_t width, inner, heads, key_heads, head_width;
  nn::DenseOptions attention, mlp;
  nn::Activation activation;
  nn::RMSNormOptions norm;
  double attention_dropout;
};

/// Returns the RoPE frequencies. To support longer contexts, "linear" scaling lowers all the frequencies, and
/// "llama3" scaling lowers only the low ones.
std::vector<double> frequencies_of(const Config& config, std::int64_t features) {
  const Config rope = config.section(config.has("rope_scaling") ? "rope_scaling" : "rope_parameters");
  rope.require("partial_rotary_factor", 1);
  const std::string type_key = rope.has("rope_type") ? "rope_type" : "type";
  const auto type = rope.get<std::string>(type_key, "default");
  if (type != "default" && type != "linear" && type != "llama3") rope.refuse_option(type_key);

  std::vector<double> frequencies =
      nn::rotary_frequencies(features, rope.positive("rope_theta", config.positive("rope_theta", 10000)));
  if (type == "default") return frequencies;
  const double factor = rope.positive("factor", 0);
  for (double& frequency : frequencies) {
    double kept = 0;
    if (type == "llama3") {
      const double turns =
          frequency * rope.positive("original_max_position_embeddings", 0) / (2 * std::numbers::pi);
      const double low = rope.positive("low_freq_factor", 0), high = rope.positive("high_freq_factor", 0);
      kept = std::clamp((turns - low) / (high - low), 0.0, 1.0);
    }
    frequency *= kept + (1 - kept) / factor;
  }
  return frequencies;
}

struct LlamaBlock : Nested {
  explicit LlamaBlock(LlamaSettings settings) : s(std::move(settings)) {}

  Tensor apply(const Tensor& input, const nn::RotaryEmbedding& rotate, const Context& context) const {
    const Tensor x = input + attention(attention_norm(input), rotate, context);
    return x + mlp(mlp_norm(x));
  }

  Tensor attention(const Tensor& x, const nn::RotaryEmbedding& rotate, const Context& context) const {
    const Tensor q = rotate(in_heads(query(x), s.heads)), k = rotate(in_heads(key(x), s.key_heads));
    return output(flatten(context.attend(q, k, in_heads(value(x), s.key_heads), s.attention_dropout), 2));
  }

  Tensor mlp(const Tensor& x) const {
    const Tensor gates = gate(x), values = up(x);
    return down(s.activation(gates) * values);
  }

  LlamaSettings s;
  nn::RMSNorm attention_norm = add("input_layernorm", nn::RMSNorm(s.norm));
  nn::Dense query = add("self_attn.q_proj", nn::Dense(s.query_width(), s.attention));
  nn::Dense key = add("self_attn.k_proj", nn::Dense(s.key_width(), s.attention));
  nn::Dense value = add("self_attn.v_proj", nn::Dense(s.key_width(), s.attention));
  nn::Dense output = add("self_attn.o_proj", nn::Dense(s.width, s.attention));
  nn::RMSNorm mlp_norm = add("post_attention_layernorm", nn::RMSNorm(s.norm));
  nn::Dense gate = add("mlp.gate_proj", nn::Dense(s.inner, s.mlp));
  nn::Dense up = add("mlp.up_proj", nn::Dense(s.inner, s.mlp));
  nn::Dense down = add("mlp.down_proj", nn::Dense(s.width, s.mlp));
};

struct Llama final : Decoder {
  Llama(const Config& config, const LlamaSettings& s)
      : tokens(add("model.embed_tokens", nn::Embedding(config.count("vocab_size", 32000), s.width))),
        norm(add("model.norm", nn::RMSNorm(s.norm))),
        frequencies(frequencies_of(config, s.head_width)),
        padding(padding_id(config, {})) {
    layout = {"LlamaForCausalLM", "CAUSAL_LM", "model"};
    max_positions = config.count("max_position_embeddings", 2048);
    for (std::int64_t i = 0; i < config.count("num_hidden_layers", 32, most_layers); ++i)
      blocks.push_back(add(fmt::format("model.layers.{}", i), LlamaBlock(s)));
    add_head(tokens, config.get("tie_word_embeddings", false));
  }

  Tensor hidden_states(const Tensor& ids, const Context& context) const override {
    const nn::RotaryEmbedding rotate(context.positions, frequencies);
    Tensor x = look_up(tokens, ids, padding);
    for (std::size_t i = 0; i < blocks.size(); ++i) x = blocks[i].apply(x, rotate, context.in_layer(i));
    return norm(x);
  }
  std::size_t layers() const override { return blocks.size(); }

  nn::Embedding tokens;
  nn::RMSNorm norm;
  std::vector<double> frequencies;
  std::optional<std::int64_t> padding;
  std::vector<LlamaBlock> blocks;
};

}  // namespace

std::shared_ptr<const Decoder> make_llama(const Config& config) {
  return std::make_shared<Llama>(config, LlamaSettings(config));
}

}  // namespace tare::models
