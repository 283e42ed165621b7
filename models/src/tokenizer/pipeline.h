// The pipeline from text to ids, with the same stages and names as in the `tokenizers` library:
//
//   added tokens -> normalizer -> normalised added tokens -> pre-tokenizer -> model -> post-processor
#pragma once

#include "tokenizer/decoder.h"
#include "tokenizer/model.h"
#include "tokenizer/post_processor.h"
#include "tokenizer/pre_tokenizer.h"
#include "tokenizer/settings.h"

namespace tare::models::tokens {

/// A Pipeline is immutable, so threads can share it without a lock.
class Pipeline {
 public:
  /// `is_legacy` says that the definition is from legacy_definition().
  Pipeline(const Document& definition, const Settings& settings, bool is_legacy);

  /// Encodes one text or a pair of texts.
  EncodedPair encode(std::initializer_list<std::string_view> texts, const EncodeOptions& options) const;
  /// Appends a token to the decoder's draft. Returns false if the id was skipped.
  bool decode(std::string& draft, std::int64_t id, bool is_first, const DecodeOptions& options) const;
  const Decoder& decoder() const { return decoder_; }

  Id size() const { return std::max(model_->vocabulary().end(), added_.end()); }
  std::optional<Id> id_of(std::string_view token) const;
  std::optional<std::string_view> token_of(std::int64_t id) const;

 private:
  Ids ids_of(std::string_view text, bool splits_special) const;

  std::unique_ptr<const Model> model_;
  PreTokenizer pre_tokenizer_;
  Normalizer normalizer_;
  AddedTokens added_;
  PostProcessor post_processor_;
  Decoder decoder_;
  bool always_splits_special_, truncates_left_;
};

}  // namespace tare::models::tokens
