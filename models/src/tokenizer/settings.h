// What transformers adds to tokenizer.json: tokenizer_config.json, its older companions, and the defaults of
// the tokenizer's class.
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
  /// It is empty if no file names one.
  const std::string& class_name() const { return class_name_; }
  const Field& config() const { return config_.root; }
  /// The settings that take the place of tokenizer.json's. A class of no known family has none.
  Field overrides() const { return family_ == Family::other ? Field() : config(); }
  /// The token with a role such as "eos_token".
  std::optional<AddedToken> token_for(std::string_view role) const;
  /// Those that tokenizer.json lists, and then those that only the settings do.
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
