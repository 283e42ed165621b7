// The network of the BERT family, which Encoder and Classifier wrap.
#pragma once

#include "families/network.h"

namespace tare::models {

/// The layer names, which differ between BERT, DistilBERT and RoBERTa.
struct BertNames {
  std::string model_type, class_name, blocks;
  std::string query, key, value, output, attention_norm, up, down, mlp_norm;
  std::string head_hidden, head_output;  ///< The two layers of a classification head.
};

struct BertSettings {
  explicit BertSettings(const Config& config);

  bool is_distilled() const { return names.model_type == "distilbert"; }
  bool is_roberta() const { return names.model_type == "roberta"; }

  BertNames names;
  std::int64_t width = 0, inner = 0, heads = 0, layers = 0;
  nn::Activation activation = nn::gelu;
  nn::LayerNormOptions norm = {};
  double dropout = 0, attention_dropout = 0, head_dropout = 0;
};

struct BertBlock;

struct Bert : Network {
  /// If `has_head` is true, layer names get the model type as a prefix, as in transformers.
  Bert(const Config& config, bool has_head);

  Tensor hidden_states(const Fields& inputs) const;

  BertSettings s;
  std::string prefix;

 private:
  Tensor embed(const Tensor& ids, const Tensor& type_ids) const;

  std::optional<std::int64_t> padding_;
  // The position that RoBERTa gives padding tokens. Real tokens are numbered after it.
  std::optional<std::int64_t> padding_place_;
  nn::Embedding tokens_, places_;
  std::optional<nn::Embedding> types_;
  nn::LayerNorm norm_;
  nn::Dropout dropout_;
  std::vector<std::shared_ptr<const BertBlock>> blocks_;
};

}  // namespace tare::models
