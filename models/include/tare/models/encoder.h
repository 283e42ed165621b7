// Text encoders of the BERT family, with DistilBERT, RoBERTa and MiniLM, alone or under a classifier.
//
//   auto [model, tokenizer] = models::encoder("sentence-transformers/all-MiniLM-L6-v2");
//   Tensor vectors = models::embed(model, tokenizer, {"A cat sits.", "Stocks fell."});   // [2, 384]
//
// Their input is ids of [batch, time], with lengths if they are padded. Or it is the fields "input_ids" and,
// if wanted, "token_type_ids" and "attention_mask", as in transformers.
#pragma once

#include <tare/models/model.h>

namespace tare::models {

struct Bert;

/// Gives the last hidden states, [batch, time, features].
class TARE_API Encoder : public Model {
 public:
  /// As CausalLM's. Any head in the file is left out.
  explicit Encoder(const Repository& model, const ModelOptions& options = {});

  Tensor forward(const Tensor& ids) const override;
  Fields forward(const Fields& inputs) const override;

 private:
  explicit Encoder(const std::shared_ptr<Origin>& origin);
  Encoder(const std::shared_ptr<Origin>& origin, std::shared_ptr<const Bert> network);

  std::shared_ptr<const Bert> network_;
};

struct ClassifierOptions {
  /// The names of the classes, in the order of the targets. Unless the file has a head for these, in any
  /// order, the model gets a new one. If empty, the file must have a head.
  std::vector<std::string> labels = {};
  // These are as in ModelOptions.
  std::optional<double> dropout = {};
  bool quantize = false, config_only = false;
};

/// Gives the logits of each sequence, [batch, labels]. Under LoRA its head is trained in full.
class TARE_API Classifier : public Model {
 public:
  explicit Classifier(const Repository& model, const ClassifierOptions& options = {});

  Tensor forward(const Tensor& ids) const override;
  Fields forward(const Fields& inputs) const override;
  /// In the order of the logits.
  const std::vector<std::string>& labels() const;
  /// By a softmax, or by a sigmoid if there is one label or the config allows several at once.
  Tensor probabilities(const Tensor& logits) const;

 private:
  struct Layers;
  Classifier(const std::shared_ptr<Origin>& origin, const std::vector<std::string>& labels);
  Classifier(const std::shared_ptr<Origin>& origin, std::shared_ptr<const Layers> network);

  std::shared_ptr<const Layers> network_;
};

/// `model` is a folder or a hub name, as for Repository.
TARE_API Pretrained<Encoder> encoder(const std::string& model, const ModelOptions& options = {});
TARE_API Pretrained<Classifier> classifier(const std::string& model, const ClassifierOptions& options = {});

struct TextBatchOptions {
  std::optional<std::int64_t> max_length = {};  ///< Truncate to this. Otherwise a text must fit the model.
  std::int64_t batch_tokens = 2048;             ///< Texts of like length run together, up to so many tokens.
};

/// The mean of each text's last hidden states, not normalised, as [texts, features] on the host.
TARE_API Tensor embed(const Encoder& model, const Tokenizer& tokenizer, const std::vector<std::string>& texts,
                      const TextBatchOptions& options = {});
/// The logits, as [texts, labels] on the host.
TARE_API Tensor classify(const Classifier& model, const Tokenizer& tokenizer,
                         const std::vector<std::string>& texts, const TextBatchOptions& options = {});

}  // namespace tare::models
