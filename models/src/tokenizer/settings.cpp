#include "tokenizer/settings.h"

#include <tare/data/files.h>

#include <nlohmann/json.hpp>

#include <charconv>
#include <set>

namespace tare::models::tokens {
namespace {

struct KnownClass {
  std::string_view model_type, name;
  Family family;
};

constexpr KnownClass known_classes[] = {
    {"bert", "BertTokenizer", Family::bert},       {"distilbert", "DistilBertTokenizer", Family::bert},
    {"electra", "ElectraTokenizer", Family::bert}, {"mpnet", "MPNetTokenizer", Family::mpnet},
    {"gpt2", "GPT2Tokenizer", Family::gpt2},       {"gpt_neo", "GPT2Tokenizer", Family::gpt2},
    {"gptj", "GPT2Tokenizer", Family::gpt2},       {"roberta", "RobertaTokenizer", Family::roberta},
    {"bart", "BartTokenizer", Family::roberta},    {"qwen2", "Qwen2Tokenizer", Family::qwen2},
    {"qwen3", "Qwen2Tokenizer", Family::qwen2},
};

/// The roles of special tokens. Tokens that are not in the vocabulary get their ids in this order.
constexpr std::array<std::string_view, 7> roles = {"bos_token", "eos_token", "unk_token", "sep_token",
                                                   "pad_token", "cls_token", "mask_token"};

std::array<std::string_view, roles.size()> default_tokens(Family family) {
  constexpr std::string_view end = "<|endoftext|>";
  switch (family) {
    case Family::bert: return {"", "", "[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"};
    case Family::mpnet: return {"<s>", "</s>", "[UNK]", "</s>", "<pad>", "<s>", "<mask>"};
    case Family::gpt2: return {end, end, end};
    case Family::roberta: return {"<s>", "</s>", "<unk>", "</s>", "<pad>", "<s>", "<mask>"};
    case Family::qwen2: return {"", end, end, "", end};
    default: return {};
  }
}

Document document_if_present(const File* file) { return file == nullptr ? Document() : Document(*file); }

std::string class_of_model(const Repository& model) {
  const std::optional<std::string> path = model.find("config.json");
  if (!path) return "";
  const Document config({*path, data::read_file(*path)});
  const auto* known =
      std::ranges::find(known_classes, config.root["model_type"].text_or(""), &KnownClass::model_type);
  return config.root["tokenizer_class"].text_or(known == std::end(known_classes) ? "" : known->name);
}

/// As a last resort without tokenizer.json, infers the class from the kind of vocabulary file.
std::string class_of_files(const Repository& model, Files& files) {
  if (files.find(model, "tokenizer.json") != nullptr) return "";
  if (files.find(model, "vocab.txt") != nullptr) return "BertTokenizer";
  return files.find(model, "vocab.json") != nullptr ? "GPT2Tokenizer" : "";
}

std::string default_template(const Field& templates) {
  if (!templates.is_list()) return templates.text_or("");
  for (const Field& item : templates.items()) {
    if (item["name"].text() == "default") return item["template"].text();
  }
  return "";
}

AddedToken read_special_token(const Field& token) {
  if (token.is_text()) return {.content = token.text(), .is_special = true};
  AddedToken special = read_added_token(token, true);
  special.is_special = true;
  return special;
}

Id id_in_key(const std::string& key, const Field& origin) {
  Id id = 0;
  const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), id);
  if (error != std::errc() || end != key.data() + key.size() || id >= id_limit)
    origin.refuse_as_damaged("has a key that is not a valid id");
  return id;
}

}  // namespace

Settings::Settings(const Repository& model, Files& files)
    : config_(document_if_present(files.find(model, "tokenizer_config.json"))) {
  choose_class(model, files);
  if (!config().has("added_tokens_decoder")) {
    special_tokens_map_ = document_if_present(files.find(model, "special_tokens_map.json"));
    if (files.find(model, "tokenizer.json") == nullptr) {
      added_tokens_ = document_if_present(files.find(model, "added_tokens.json"));
    }
  }
  const File* jinja = files.find(model, "chat_template.jinja");
  chat_template_ = jinja != nullptr ? jinja->bytes : default_template(config()["chat_template"]);
  if (config()["fix_mistral_regex"].flag_or(false)) config().refuse_as_unsupported("fix_mistral_regex");
}

void Settings::choose_class(const Repository& model, Files& files) {
  class_name_ = config()["tokenizer_class"].text_or("");
  if (class_name_.empty()) {
    class_name_ = class_of_model(model);
    if (class_name_.empty()) class_name_ = class_of_files(model, files);
    // A saved tokenizer must not depend on the config.json beside it.
    nlohmann::json named = config() ? *config_.json : nlohmann::json::object();
    named["tokenizer_class"] = class_name_.empty() ? "PreTrainedTokenizerFast" : class_name_;
    files.replace("tokenizer_config.json", named.dump(2) + "\n");
  }
  for (const KnownClass& known : known_classes) {
    if (class_name_ == known.name || class_name_ == std::string(known.name) + "Fast") family_ = known.family;
  }
}

Field Settings::setting(std::string_view key) const {
  return (special_tokens_map_.root.has(key) ? special_tokens_map_.root : config())[key];
}

std::optional<AddedToken> Settings::token_for(std::string_view role) const {
  if (const Field token = setting(role)) return read_special_token(token);
  if (config().has(role)) return {};  // Null turns the default off.
  const auto index = static_cast<std::size_t>(std::ranges::find(roles, role) - roles.begin());
  const std::string_view content = default_tokens(family_).at(index);
  if (content.empty()) return {};
  return AddedToken{.content = std::string(content), .is_special = true};
}

std::vector<AddedToken> Settings::special_tokens() const {
  std::vector<AddedToken> all;
  for (const std::string_view role : roles) {
    if (const auto token = token_for(role)) all.push_back(*token);
  }
  for (const auto& [key, token] : config().members()) {
    const bool is_own_role = key.ends_with("_token") && std::ranges::count(roles, key) == 0;
    if (is_own_role && (token.is_text() || token.is_object())) all.push_back(read_special_token(token));
  }
  for (const Field& extra : {setting("extra_special_tokens"), setting("additional_special_tokens")}) {
    if (extra.is_object()) {
      for (const auto& [role, token] : extra.members()) all.push_back(read_special_token(token));
    } else {
      for (const Field& token : extra.items()) all.push_back(read_special_token(token));
    }
  }
  return all;
}

std::vector<AddedToken> Settings::numbered_tokens() const {
  std::vector<AddedToken> all;
  for (const auto& [key, token] : config()["added_tokens_decoder"].members()) {
    all.emplace_back(read_added_token(token)).id = id_in_key(key, token);
  }
  const std::vector<AddedToken> special = special_tokens();
  for (const auto& [content, id] : added_tokens_.root.members()) {
    const bool is_special = std::ranges::count(special, content, &AddedToken::content) > 0;
    all.push_back(
        {.content = content, .is_special = is_special, .is_normalized = !is_special, .id = id.id()});
  }
  std::ranges::stable_sort(all, {}, &AddedToken::id);
  return all;
}

std::vector<AddedToken> Settings::added_tokens(const Field& listed) const {
  std::vector<AddedToken> all;
  for (const Field& token : listed.items()) all.emplace_back(read_added_token(token)).id = token["id"].id();
  std::ranges::move(numbered_tokens(), std::back_inserter(all));

  std::set<std::string> present, with_role;
  for (const std::string_view role : roles) {
    if (const auto token = token_for(role); token && family_ != Family::other)
      with_role.insert(token->content);
  }
  for (AddedToken& token : all) {
    token.is_special |= with_role.contains(token.content);
    present.insert(token.content);
  }
  for (const AddedToken& token : special_tokens()) {
    if (present.insert(token.content).second) all.push_back(token);
  }
  return all;
}

}  // namespace tare::models::tokens
