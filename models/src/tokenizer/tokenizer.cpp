// The public Tokenizer and TextStream, which wrap the Pipeline.
#include <tare/models/tokenizer.h>

#include "tokenizer/legacy.h"
#include "tokenizer/pipeline.h"

namespace tare::models {

struct Tokenizer::State {
  tokens::Files files;
  tokens::Pipeline pipeline;
  SpecialTokens special_tokens;
  std::string chat_template;
};

namespace {

SpecialTokens special_tokens_of(const tokens::Pipeline& pipeline, const tokens::Settings& settings,
                                const tokens::Field& padding) {
  const auto id_for = [&](std::string_view role) -> std::optional<std::int64_t> {
    const auto token = settings.token_for(role);
    return token ? pipeline.id_of(token->content) : std::nullopt;
  };
  SpecialTokens special{.bos = id_for("bos_token"), .eos = id_for("eos_token"), .pad = id_for("pad_token")};
  if (!special.pad && padding) special.pad = pipeline.id_of(padding["pad_token"].text());
  return special;
}

}  // namespace

Tokenizer::Tokenizer(const Repository& model) {
  using namespace tokens;
  Files files;
  const File* json = files.find(model, "tokenizer.json");
  const Settings settings(model, files);
  const bool is_legacy = json == nullptr;
  const Document definition =
      is_legacy ? legacy_definition(model, files, settings) : Document(*json, Document::Kind::tokenizer);
  Pipeline pipeline(definition, settings, is_legacy);
  const SpecialTokens special = special_tokens_of(pipeline, settings, definition.root["padding"]);
  state_ = std::make_shared<const State>(
      State{std::move(files), std::move(pipeline), special, settings.chat_template()});
}

Ids Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  return state_->pipeline.encode({text}, options).ids;
}

EncodedPair Tokenizer::encode_pair(std::string_view first, std::string_view second,
                                   const EncodeOptions& options) const {
  return state_->pipeline.encode({first, second}, options);
}

std::string Tokenizer::decode(std::span<const std::int64_t> ids, const DecodeOptions& options) const {
  std::string draft;
  bool is_first = true;
  for (const std::int64_t id : ids) {
    if (state_->pipeline.decode(draft, id, is_first, options)) is_first = false;
  }
  return state_->pipeline.decoder().finish(draft);
}

std::int64_t Tokenizer::size() const { return state_->pipeline.size(); }

std::optional<std::int64_t> Tokenizer::id_of(std::string_view token) const {
  return state_->pipeline.id_of(token);
}

std::string Tokenizer::token_of(std::int64_t id) const {
  return std::string(state_->pipeline.token_of(id).value_or(""));
}

const SpecialTokens& Tokenizer::special_tokens() const { return state_->special_tokens; }

const std::string& Tokenizer::chat_template() const { return state_->chat_template; }

void Tokenizer::save(const std::string& folder) const { state_->files.save(folder); }

TextStream::TextStream(const Tokenizer& tokenizer, const DecodeOptions& options)
    : tokenizer_(tokenizer), options_(options) {}

std::string TextStream::add(std::int64_t id) {
  const tokens::Pipeline& pipeline = tokenizer_.state_->pipeline;
  if (pipeline.decode(held_, id, is_at_start_, options_)) is_at_start_ = false;
  const std::size_t settled = pipeline.decoder().settled_bytes(held_);
  std::string text = pipeline.decoder().finish(std::string_view(held_).substr(0, settled));
  held_.erase(0, settled);
  return text;
}

std::string TextStream::finish() {
  return tokenizer_.state_->pipeline.decoder().finish(std::exchange(held_, {}));
}

}  // namespace tare::models
