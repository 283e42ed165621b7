// Added tokens, such as <|endoftext|>, which are matched in the text before it is split into words.
#pragma once

#include <array>
#include <map>
#include <unordered_map>

#include "tokenizer/normalizer.h"

namespace tare::models::tokens {

struct AddedToken {
  std::string content;
  bool is_special = false;
  bool is_normalized = false;  ///< The token is matched after the normalizer has run.
  bool is_single_word = false;
  bool strips_left = false, strips_right = false;  ///< The token absorbs the whitespace on that side.
  Id id = 0;                                       ///< Assigned by AddedTokens.
};

/// Reads a token from a JSON object. `is_special` is the default for its "special" field.
AddedToken read_added_token(const Field& token, bool is_special = false);

/// Finds tokens in text. It takes the leftmost match, and the longest if several start there.
class TokenFinder {
 public:
  using OnText = std::function<void(std::string_view)>;
  using OnToken = std::function<void(Id)>;

  void add(std::string_view spelling, const AddedToken& token);
  /// Calls `on_token` for each token and `on_text` for the text between tokens, in order.
  void split(std::string_view text, bool ignores_special, const OnText& on_text,
             const OnToken& on_token) const;

 private:
  struct Found {
    const AddedToken* token = nullptr;
    std::size_t begin = 0, end = 0;
  };

  Found find(std::string_view text, std::size_t start) const;

  // A trie, whose root is node 0.
  std::unordered_map<std::size_t, std::size_t> children_;  ///< The key is 256 * node + byte.
  std::vector<std::optional<AddedToken>> token_of_node_ = {std::nullopt};
  std::array<bool, 256> is_first_byte_ = {};
};

class AddedTokens {
 public:
  /// As in the `tokenizers` library, a token that the vocabulary lacks gets the next free id, whatever id its
  /// file states. If a token is listed twice, the later settings win.
  AddedTokens(const std::vector<AddedToken>& tokens, const Vocabulary& vocabulary,
              const Normalizer& normalizer);

  std::optional<Id> id_of(std::string_view content) const;
  bool is_special(std::string_view content) const;
  /// Returns the added token with this id, or null. Its content is normalised if `is_normalized` is set.
  const AddedToken* find(Id id) const;
  /// Returns one more than the largest id.
  Id end() const { return by_id_.empty() ? 0 : by_id_.rbegin()->first + 1; }

  const TokenFinder& in_raw_text() const { return raw_; }
  const TokenFinder& in_normalized_text() const { return normalized_; }

 private:
  std::map<std::string, Id, std::less<>> ids_;
  std::map<Id, AddedToken> by_id_;
  TokenFinder raw_, normalized_;
};

}  // namespace tare::models::tokens
