#pragma once

#include <tare/models/tokenizer.h>

#include "tokenizer/field.h"

namespace tare::models::tokens {

/// The stage of the pipeline that turns a word into tokens: BPE or WordPiece.
class Model {
 public:
  explicit Model(const Entries& entries) : vocabulary_(entries) {}
  virtual ~Model() = default;

  const Vocabulary& vocabulary() const { return vocabulary_; }
  virtual bool is_byte_level() const = 0;
  /// Appends the word's tokens to `ids`.
  virtual void encode(std::string_view word, Ids& ids) const = 0;

 protected:
  /// Returns a token's id. Throws a FileError about `origin` if the vocabulary lacks the token.
  Id required_id(std::string_view token, const Field& origin) const;

 private:
  Vocabulary vocabulary_;
};

std::unique_ptr<const Model> read_model(const Field& definition, const Entries& entries);
std::unique_ptr<const Model> read_bpe(const Field& definition, const Entries& entries);
std::unique_ptr<const Model> read_wordpiece(const Field& definition, const Entries& entries);

}  // namespace tare::models::tokens
