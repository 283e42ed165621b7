// Tokens that are found in the text before it is split into words, such as <|endoftext|>.
#pragma once

#include <array>
#include <map>
#include <unordered_map>

#include "tokenizer/normalizer.h"

namespace tare::models::tokens {

struct AddedToken {
  std::string content;
  bool is_special = false;
  bool is_normalized = false;  ///< It is looked for after the normalizer has run.
  bool is_single_word = false;
  bool strips_left = false, strips_right = false;  ///< It takes the white space on that side with it.
  Id id = 0;                                       ///< AddedTokens gives it.
};

/// From an object, in which "special" has the given default.
AddedToken read_added_token(const Field& token, bool is_special = false);

/// Finds tokens in text: the leftmost first, and of those the longest.
class TokenFinder {
 public:
  using OnText = std::function<void(std::string_view)>;
  using OnToken = std::function<void(Id)>;

  void add(std::string_view spelling, const AddedToken& token);
  /// Passes on the tokens and the text between them, in order.
  void split(std::string_view text, bool ignores_special, const OnText& on_text,
             const OnToken& on_token) const;

 private:
  struct Found {
    const AddedToken* token = nullptr;
    std::size_t begin = 0, end = 0;
  };

  Found find(std::string_view text, std::size_t start) const;

  // A trie, whose root is node 0.
  std::unordered_map<std::size_t, std::size_t> children_;  ///< By 256 * node + byte.
  std::vector<std::optional<AddedToken>> token_of_node_ = {std::nullopt};
  std::array<bool, 256> is_first_byte_ = {};
};

class AddedTokens {
 public:
  /// A token that the vocabulary lacks gets the next free id, as in the library, whatever its file says. One
  /// that is listed again takes its later settings.
  AddedTokens(const std::vector<AddedToken>& tokens, const Vocabulary& vocabulary,
              const Normalizer& normalizer);

  std::optional<Id> id_of(std::string_view content) const;
  bool is_special(std::string_view content) const;
  /// Null if that id is not of an added token. The content is as it is looked for, so it may be normalised.
  const AddedToken* find(Id id) const;
  /// One more than the largest id.
  Id end() const { return by_id_.empty() ? 0 : by_id_.rbegin()->first + 1; }

  const TokenFinder& in_raw_text() const { return raw_; }
  const TokenFinder& in_normalized_text() const { return normalized_; }

 private:
  std::map<std::string, Id, std::less<>> ids_;
  std::map<Id, AddedToken> by_id_;
  TokenFinder raw_, normalized_;
};

}  // namespace tare::models::tokens
