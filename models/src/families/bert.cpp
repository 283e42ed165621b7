// BERT (Devlin et al., 2019): learnt positions and segments, and a LayerNorm after each residual sum.
// DistilBERT has no segments, and RoBERTa numbers its positions from after its padding id.
#include "families/bert.h"

#include <tare/ops/attention.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/sequence.h>
#include <tare/ops/view.h>

namespace tare::models {
namespace {

// clang-format off
BertNames names_of(const std::string& type) {
  if (type == "distilbert") {
    return {type, "DistilBert", "transformer.layer",
            "attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin", "sa_layer_norm",
            "ffn.lin1", "ffn.lin2", "output_layer_norm", "pre_classifier", "classifier"};
  }
  const bool is_bert = type == "bert";
  return {type, is_bert ? "Bert" : "Roberta", "encoder.layer",
          "attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense",
          "attention.output.LayerNorm", "intermediate.dense", "output.dense", "output.LayerNorm",
          is_bert ? "bert.pooler.dense" : "classifier.dense", is_bert ? "classifier" : "classifier.out_proj"};
}
// clang-format on

Tensor optional_field(const Fields& inputs, std::string_view name) {
  return inputs.contains(name) ? inputs[name] : Tensor();
}

}  // namespace

BertSettings::BertSettings(const Config& config)
    : names(names_of(config.get<std::string>("model_type", ""))) {
  config.require("position_embedding_type", "absolute");
  config.require("is_decoder", false);
  config.require("add_cross_attention", false);
  const auto key = [&](const char* usual, const char* distilled) {
    return is_distilled() ? distilled : usual;
  };
  width = config.count(key("hidden_size", "dim"), 768);
  inner = config.count(key("intermediate_size", "hidden_dim"), 3072);
  heads = heads_of(config, key("num_attention_heads", "n_heads"), 12, width);
  layers = config.count(key("num_hidden_layers", "n_layers"), is_distilled() ? 6 : 12, most_layers);
  activation = activation_of(config, key("hidden_act", "activation"), "gelu");
  norm.epsilon = is_distilled() ? 1e-12 : config.positive("layer_norm_eps", 1e-12);
  dropout = config.dropout(key("hidden_dropout_prob", "dropout"), 0.1);
  attention_dropout = config.dropout(key("attention_probs_dropout_prob", "attention_dropout"), 0.1);
  head_dropout =
      config.dropout(key("classifier_dropout", "seq_classif_dropout"), is_distilled() ? 0.2 : dropout);
}

struct BertBlock : Nested {
  explicit BertBlock(BertSettings settings) : s(std::move(settings)) {}

  Tensor apply(const Tensor& input, const Tensor& mask) const {
    const Tensor q = in_heads(query(input), s.heads), k = in_heads(key(input), s.heads),
                 v = in_heads(value(input), s.heads);
    const Tensor attended =
        dot_product_attention(q, k, v, {.mask = mask, .dropout = while_training(s.attention_dropout)});
    const Tensor projected = output(flatten(attended, 2));
    const Tensor x = attention_norm(input + (s.is_distilled() ? projected : dropout(projected)));
    return mlp_norm(x + dropout(down(up(x))));
  }

  BertSettings s;
  nn::Dense query = add(s.names.query, nn::Dense(s.width));
  nn::Dense key = add(s.names.key, nn::Dense(s.width));
  nn::Dense value = add(s.names.value, nn::Dense(s.width));
  nn::Dense output = add(s.names.output, nn::Dense(s.width));
  nn::LayerNorm attention_norm = add(s.names.attention_norm, nn::LayerNorm(s.norm));
  nn::Dense up = add(s.names.up, nn::Dense(s.inner, {.activation = s.activation}));
  nn::Dense down = add(s.names.down, nn::Dense(s.width));
  nn::LayerNorm mlp_norm = add(s.names.mlp_norm, nn::LayerNorm(s.norm));
  nn::Dropout dropout = add("dropout", nn::Dropout(s.dropout));
};

Bert::Bert(const Config& config, bool has_head)
    : s(config),
      prefix(has_head ? s.names.model_type + '.' : ""),
      tokens_(add(prefix + "embeddings.word_embeddings",
                  nn::Embedding(config.count("vocab_size", s.is_roberta() ? 50265 : 30522), s.width))),
      places_(add(prefix + "embeddings.position_embeddings",
                  nn::Embedding(config.count("max_position_embeddings", 512), s.width))),
      norm_(add(prefix + "embeddings.LayerNorm", nn::LayerNorm(s.norm))),
      dropout_(add(prefix + "embeddings.dropout", nn::Dropout(s.dropout))) {
  layout = {s.names.class_name + (has_head ? "ForSequenceClassification" : "Model"),
            has_head ? "SEQ_CLS" : "FEATURE_EXTRACTION", s.names.model_type, has_head};
  padding_ = padding_id(config, s.is_roberta() ? 1 : 0);
  if (s.is_roberta()) padding_place_ = padding_.value_or(1);
  max_positions = places_.weight().shape()[0] - (padding_place_ ? *padding_place_ + 1 : 0);
  if (!s.is_distilled())
    types_ = add(prefix + "embeddings.token_type_embeddings",
                 nn::Embedding(config.count("type_vocab_size", 2), s.width));
  if (s.is_distilled() && config.get("sinusoidal_pos_embds", false)) places_.freeze();
  for (std::int64_t i = 0; i < s.layers; ++i)
    blocks_.push_back(
        std::make_shared<BertBlock>(add(fmt::format("{}{}.{}", prefix, s.names.blocks, i), BertBlock(s))));
}

Tensor Bert::embed(const Tensor& ids, const Tensor& type_ids) const {
  const TensorOptions integers{int64, ids.device()};
  const Tensor positions =
      padding_place_ ? where(ids != *padding_place_, cumsum(ids != *padding_place_, 1), 0) + *padding_place_
                     : arange(ids.shape()[1], {int64, ids.device()});
  Tensor x = look_up(tokens_, ids, padding_);
  if (types_) x = x + (*types_)(type_ids.defined() ? type_ids : zeros({}, integers));
  return dropout_(norm_(x + look_up(places_, positions, padding_place_)));
}

Tensor Bert::hidden_states(const Fields& inputs) const {
  const bool is_named = inputs.size() > 1;
  for (const auto& [name, x] : inputs) {
    if (is_named && name != "input_ids" && name != "token_type_ids" && name != "attention_mask")
      refuse<ValueError>("got an input named '{}', expected input_ids, token_type_ids or attention_mask",
                         name);
  }
  const Tensor ids = is_named ? inputs["input_ids"] : Tensor(inputs);
  require_fit(ids);
  Tensor mask = is_named ? optional_field(inputs, "attention_mask") : Tensor();
  if (mask.defined()) mask = expand_dims(expand_dims(with_lengths(mask, {}) != 0, 1), 1);

  Tensor x = embed(ids, is_named ? optional_field(inputs, "token_type_ids") : Tensor());
  for (const auto& block : blocks_) x = block->apply(x, mask);
  return x;
}

}  // namespace tare::models
