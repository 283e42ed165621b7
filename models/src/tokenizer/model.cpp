#include "tokenizer/model.h"

#include <fmt/format.h>

namespace tare::models::tokens {
namespace {

/// Returns the model's type, which must be inferred for older files.
std::string model_type(const Field& model) {
  if (model["type"]) return model["type"].text();
  if (model["merges"]) return "BPE";
  if (model["max_input_chars_per_word"]) return "WordPiece";
  return model["vocab"].is_list() ? "Unigram" : "WordLevel";
}

}  // namespace

Id Model::required_id(std::string_view token, const Field& origin) const {
  const std::optional<Id> id = vocabulary_.id_of(token);
  if (!id) origin.refuse_as_damaged(fmt::format("needs the token \"{}\", which the vocabulary lacks", token));
  return *id;
}

std::unique_ptr<const Model> read_model(const Field& definition, const Entries& entries) {
  if (!definition["vocab"]) definition["vocab"].refuse_as_damaged("is missing");
  const std::string type = model_type(definition);
  if (type != "BPE" && type != "WordPiece") definition.refuse_as_unsupported("the tokenizer model " + type);
  if (!definition["vocab"].is_object()) definition["vocab"].refuse_as_damaged("must be an object");
  return type == "BPE" ? read_bpe(definition, entries) : read_wordpiece(definition, entries);
}

}  // namespace tare::models::tokens
