#pragma once

#include <tare/models/tokenizer.h>

#include "tokenizer/field.h"

namespace tare::models::tokens {

/// Turns a word into tokens.
class Model {
 public:
  explicit Model(const Entries& entries) : vocabulary_(entries) {}
  virtual ~Model() = default;

  const Vocabulary& vocabulary() const { return vocabulary_; }
  virtual bool is_byte_level() const = 0;
  /// Appends to `ids`.
  virtual void encode(std::string_view word, Ids& ids) const = 0;

 protected:
  /// A token that the vocabulary lacks is a FileError.
  Id required_id(std::string_view token, const Field& origin) const;

 private:
  Vocabulary vocabulary_;
};

std::unique_ptr<const Model> read_model(const Field& definition, const Entries& entries);
std::unique_ptr<const Model> read_bpe(const Field& definition, const Entries& entries);
std::unique_ptr<const Model> read_wordpiece(const Field& definition, const Entries& entries);

}  // namespace tare::models::tokens
