#include "tokenizer/pipeline.h"

#include "basics/errors.h"
#include "tokenizer/legacy.h"
#include "tokenizer/unicode.h"

namespace tare::models::tokens {
namespace {

bool cleans_decoded_text(const Field& config, const Model& model) {
  const Field insists = config["clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"];
  return config["clean_up_tokenization_spaces"].flag_or(false) &&
         (!model.is_byte_level() || insists.flag_or(false));
}

bool truncates_left(const Field& config, const Field& definition) {
  const Field side = config["truncation_side"];
  return side ? side.text() == "left" : definition["truncation"]["direction"].text_or("") == "Left";
}

}  // namespace

Pipeline::Pipeline(const Document& definition, const Settings& settings, bool is_legacy)
    : model_(read_model(definition.root["model"], definition.entries)),
      pre_tokenizer_(definition.root["pre_tokenizer"], settings.overrides()),
      normalizer_(definition.root["normalizer"], settings.overrides()),
      added_(settings.added_tokens(definition.root["added_tokens"]), model_->vocabulary(), normalizer_),
      post_processor_(is_legacy ? legacy_post_processor(settings, added_)
                                : PostProcessor::read(definition.root["post_processor"])),
      decoder_(definition.root["decoder"], cleans_decoded_text(settings.config(), *model_)),
      always_splits_special_(settings.config()["split_special_tokens"].flag_or(false)),
      truncates_left_(truncates_left(settings.config(), definition.root)) {
  if (model_->is_byte_level() != pre_tokenizer_.is_byte_level()) {
    definition.root.refuse_as_unsupported(model_->is_byte_level()
                                              ? "BPE without the pre-tokenizer ByteLevel"
                                              : "WordPiece with the pre-tokenizer ByteLevel");
  }
}

Ids Pipeline::ids_of(std::string_view text, bool splits_special) const {
  if (const std::size_t valid = valid_bytes(text); valid < text.size()) {
    refuse<ValueError>("the text to encode is not UTF-8 at byte {}", valid);
  }
  Ids ids;
  const TokenFinder::OnToken on_token = [&](Id id) { ids.push_back(id); };
  const PreTokenizer::OnWord on_word = [&](std::string_view word) { model_->encode(word, ids); };
  const TokenFinder::OnText on_normalized = [&](std::string_view part) {
    pre_tokenizer_.split(part, on_word);
  };
  const TokenFinder::OnText on_raw = [&](std::string_view part) {
    added_.in_normalized_text().split(normalizer_(part), splits_special, on_normalized, on_token);
  };
  added_.in_raw_text().split(text, splits_special, on_raw, on_token);
  return ids;
}

EncodedPair Pipeline::encode(std::initializer_list<std::string_view> texts,
                             const EncodeOptions& options) const {
  std::vector<Ids> ids;
  for (const std::string_view text : texts) {
    ids.push_back(ids_of(text, options.split_special_tokens || always_splits_special_));
  }
  return post_processor_(std::move(ids), options, truncates_left_);
}

bool Pipeline::decode(std::string& draft, std::int64_t id, bool is_first,
                      const DecodeOptions& options) const {
  const std::optional<std::string_view> token = token_of(id);
  if (!token || (options.skip_special_tokens && added_.is_special(*token))) return false;
  decoder_.append_token(draft, *token, is_first);
  return true;
}

std::optional<Id> Pipeline::id_of(std::string_view token) const {
  const std::optional<Id> added = added_.id_of(token);
  return added ? added : model_->vocabulary().id_of(token);
}

std::optional<std::string_view> Pipeline::token_of(std::int64_t id) const {
  if (id < 0 || id >= size()) return {};
  if (const AddedToken* added = added_.find(static_cast<Id>(id))) return added->content;
  return model_->vocabulary().token_of(static_cast<Id>(id));
}

}  // namespace tare::models::tokens
