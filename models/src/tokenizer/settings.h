// The settings that transformers adds to tokenizer.json. They come from tokenizer_config.json, from older
// files such as special_tokens_map.json, and from the defaults of the tokenizer's class.
#pragma once

#include "tokenizer/added_tokens.h"
#include "tokenizer/document.h"

namespace tare::models::tokens {

/// The classes of transformers that have defaults of their own.
enum class Family : std::uint8_t { other, bert, mpnet, gpt2, roberta, qwen2 };

class Settings {
 public:
  Settings(const Repository& model, Files& files);

  Family family() const { return family_; }
  /// Returns the tokenizer's class in transformers, or an empty string if it is unknown.
  const std::string& class_name() const { return class_name_; }
  const Field& config() const { return config_.root; }
  /// Returns the settings that override tokenizer.json. There are none unless the class is of a known family.
  Field overrides() const { return family_ == Family::other ? Field() : config(); }
  /// Returns the token that has a role such as "eos_token".
  std::optional<AddedToken> token_for(std::string_view role) const;
  /// Returns the added tokens: first those `listed` in tokenizer.json, and then those from the settings.
  std::vector<AddedToken> added_tokens(const Field& listed) const;
  const std::string& chat_template() const { return chat_template_; }

 private:
  void choose_class(const Repository& model, Files& files);
  Field setting(std::string_view key) const;
  std::vector<AddedToken> special_tokens() const;
  std::vector<AddedToken> numbered_tokens() const;

  Document config_, special_tokens_map_, added_tokens_;
  std::string class_name_, chat_template_;
  Family family_ = Family::other;
};

}  // namespace tare::models::tokens
