#include "tokenizer/legacy.h"

#include <nlohmann/json.hpp>

#include "basics/errors.h"
#include "tokenizer/unicode.h"

namespace tare::models::tokens {
namespace {

constexpr const char* bert_definition = R"({
  "normalizer": {"type": "BertNormalizer"},
  "pre_tokenizer": {"type": "BertPreTokenizer"},
  "model": {"type": "WordPiece", "vocab": {}},
  "decoder": {"type": "WordPiece"}
})";

constexpr const char* gpt2_definition = R"({
  "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
  "model": {"type": "BPE", "vocab": {}, "merges": []},
  "decoder": {"type": "ByteLevel"}
})";

const File& required_file(const Repository& model, Files& files, const std::string& name) {
  const File* file = files.find(model, name);
  if (file == nullptr) refuse<FileError>("{} has no tokenizer.json, and no {} either", model.name(), name);
  return *file;
}

/// Calls `visit(line, index)` for each line, without its LF or CRLF.
void for_each_line(const File& file, const auto& visit) {
  std::string_view rest = file.bytes;
  if (const std::size_t valid = valid_bytes(rest); valid < rest.size()) {
    refuse<FileError>("{}: the file is not UTF-8 at byte {}", file.path, valid);
  }
  for (Id index = 0; !rest.empty(); ++index) {
    if (index == id_limit) refuse<FileError>("{}: it has more than {} lines", file.path, id_limit);
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    visit(line, index);
  }
}

Document wordpiece_definition(const File& vocabulary, const Settings& settings) {
  nlohmann::json json = nlohmann::json::parse(bert_definition);
  if (const auto unknown = settings.token_for("unk_token")) json["model"]["unk_token"] = unknown->content;
  Document definition({vocabulary.path, json.dump()});
  for_each_line(vocabulary, [&](std::string_view line, Id id) {
    definition.entries.add_token(without_trailing_space(line), id);
  });
  return definition;
}

Document bpe_definition(const File& vocabulary, const File& merges) {
  Document definition({merges.path, gpt2_definition});
  definition.entries = Document(vocabulary, Document::Kind::vocabulary).entries;
  for_each_line(merges, [&](std::string_view line, Id index) {
    if (!line.empty() && !definition.entries.add_merge(line)) {
      refuse<FileError>("{}: line {} must be two tokens", merges.path, index + 1);
    }
  });
  return definition;
}

}  // namespace

Document legacy_definition(const Repository& model, Files& files, const Settings& settings) {
  switch (settings.family()) {
    case Family::bert:
    case Family::mpnet: return wordpiece_definition(required_file(model, files, "vocab.txt"), settings);
    case Family::gpt2:
    case Family::roberta: {
      const File& vocabulary = required_file(model, files, "vocab.json");
      return bpe_definition(vocabulary, required_file(model, files, "merges.txt"));
    }
    default: break;
  }
  if (settings.class_name().empty()) {
    refuse<FileError>("{} has no tokenizer.json, vocab.txt or vocab.json", model.name());
  }
  refuse<ValueError>("{}: Tare does not support {} without a tokenizer.json", model.name(),
                     settings.class_name());
}

PostProcessor legacy_post_processor(const Settings& settings, const AddedTokens& added) {
  const auto id_for = [&](const std::string& role) {
    const auto token = settings.token_for(role);
    const auto id = token ? added.id_of(token->content) : std::nullopt;
    if (!id) settings.config()[role].refuse_as_damaged("must be a token");
    return *id;
  };
  const auto if_asked = [&](const std::string& role) {
    return settings.config()["add_" + role].flag_or(false) && settings.token_for(role) ? Ids{id_for(role)}
                                                                                       : Ids{};
  };
  switch (settings.family()) {
    case Family::bert: return PostProcessor::bert(id_for("cls_token"), id_for("sep_token"));
    case Family::gpt2: return PostProcessor::enclosing(if_asked("bos_token"), if_asked("eos_token"));
    default: return PostProcessor::roberta(id_for("cls_token"), id_for("sep_token"));
  }
}

}  // namespace tare::models::tokens
