// Text encoders of the BERT family (BERT, DistilBERT, RoBERTa and MiniLM), and classifiers built on them.
//
//   auto [model, tokenizer] = models::encoder("sentence-transformers/all-MiniLM-L6-v2");
//   Tensor vectors = models::embed(model, tokenizer, {"A cat sits.", "Stocks fell."});   // [2, 384]
//
// These models accept token ids of shape `[batch, time]`, which carry their lengths if they are padded. As in
// transformers, they also accept Fields named "input_ids" and, optionally, "token_type_ids" and
// "attention_mask".
#pragma once

#include <tare/models/model.h>

namespace tare::models {

struct Bert;

/// A pretrained text encoder without a head, like `AutoModel` in transformers. Load one with encoder().
class TARE_API Encoder : public Model {
 public:
  /// Loads the model without its tokenizer. encoder() describes what is loaded and what is refused.
  explicit Encoder(const Repository& model, const ModelOptions& options = {});

  /// Returns the last hidden states, `[batch, time, features]`, for token ids of shape `[batch, time]`.
  Tensor forward(const Tensor& ids) const override;
  /// Returns the last hidden states for the fields "input_ids" and, optionally, "token_type_ids" and
  /// "attention_mask".
  Fields forward(const Fields& inputs) const override;

 private:
  explicit Encoder(const std::shared_ptr<Origin>& origin);
  Encoder(const std::shared_ptr<Origin>& origin, std::shared_ptr<const Bert> network);

  std::shared_ptr<const Bert> network_;
};

/// Options for classifier().
struct ClassifierOptions {
  /// The names of the classes, in the order in which your targets number them. If the model's files have a
  /// head for the same labels, that head is kept and its rows are put in this order. Otherwise the model gets
  /// a new, untrained head. If `labels` is empty, the files must have a head, and its labels are used.
  std::vector<std::string> labels = {};
  std::optional<double> dropout = {};  ///< See ModelOptions::dropout.
  bool quantize = false;               ///< See ModelOptions::quantize.
  bool config_only = false;            ///< See ModelOptions::config_only.
};

/// A pretrained text encoder with a head that classifies whole sequences, like
/// `AutoModelForSequenceClassification` in transformers. Load one with classifier(). After nn::add_lora(),
/// the head is still trained in full.
class TARE_API Classifier : public Model {
 public:
  /// Loads the model without its tokenizer. classifier() describes what is loaded and what is refused.
  explicit Classifier(const Repository& model, const ClassifierOptions& options = {});

  /// Returns the logits, `[batch, labels]`, for token ids of shape `[batch, time]`.
  Tensor forward(const Tensor& ids) const override;
  /// Returns the logits for the fields "input_ids" and, optionally, "token_type_ids" and "attention_mask".
  Fields forward(const Fields& inputs) const override;
  /// Returns the names of the classes, in the order of the logits.
  const std::vector<std::string>& labels() const;
  /// Converts logits to probabilities with a softmax. It uses a sigmoid instead if there is only one label,
  /// or if the config's `problem_type` is "multi_label_classification". Throws a ValueError if `problem_type`
  /// is "regression".
  Tensor probabilities(const Tensor& logits) const;

 private:
  struct Layers;
  Classifier(const std::shared_ptr<Origin>& origin, const std::vector<std::string>& labels);
  Classifier(const std::shared_ptr<Origin>& origin, std::shared_ptr<const Layers> network);

  std::shared_ptr<const Layers> network_;
};

/// Loads an encoder and its tokenizer, and ignores any head in the files. `model` is a folder or a hub name,
/// as described for Repository. If it is a LoRA adapter, its base model is loaded too.
///
/// Throws a ValueError that names any model family, config option or adapter variant that Tare does not
/// implement. docs/reference/hub.md lists what is supported.
TARE_API Pretrained<Encoder> encoder(const std::string& model, const ModelOptions& options = {});
/// Loads an encoder and its tokenizer as encoder() does, and adds a classification head.
/// ClassifierOptions::labels decides whether the head comes from the files or is new.
TARE_API Pretrained<Classifier> classifier(const std::string& model, const ClassifierOptions& options = {});

/// Options for embed() and classify().
struct TextBatchOptions {
  /// Truncates each text to this many tokens. By default nothing is truncated, and a text with more tokens
  /// than Model::max_positions() causes a ValueError.
  std::optional<std::int64_t> max_length = {};
  /// The most tokens in a batch, including padding. Texts of similar length are batched together.
  std::int64_t batch_tokens = 2048;
};

/// Returns an embedding for each text, as `[texts, features]` on the CPU. An embedding is the mean of the
/// last hidden states over the text's tokens, and is not normalised. The pooling and normalisation modules of
/// a sentence-transformers model are not read.
TARE_API Tensor embed(const Encoder& model, const Tokenizer& tokenizer, const std::vector<std::string>& texts,
                      const TextBatchOptions& options = {});
/// Returns the logits of each text, as `[texts, labels]` on the CPU.
TARE_API Tensor classify(const Classifier& model, const Tokenizer& tokenizer,
                         const std::vector<std::string>& texts, const TextBatchOptions& options = {});

}  // namespace tare::models
