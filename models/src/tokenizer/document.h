#pragma once

#include <memory>

#include "tokenizer/field.h"
#include "tokenizer/files.h"

namespace tare::models::tokens {

/// A parsed JSON file. The constructor throws a FileError for malformed JSON.
struct Document {
  enum class Kind : std::uint8_t { plain, tokenizer, vocabulary };

  Document() = default;
  explicit Document(const File& file, Kind kind = Kind::plain);

  std::shared_ptr<const nlohmann::json> json;
  Field root;
  /// The tokens and merges of a tokenizer.json or a vocab.json. Their containers under `root` are left empty.
  Entries entries;
};

}  // namespace tare::models::tokens
