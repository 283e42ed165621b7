#include "tokenizer/added_tokens.h"

#include "tokenizer/unicode.h"

namespace tare::models::tokens {
namespace {

std::size_t edge(std::size_t node, char byte) { return 256 * node + static_cast<unsigned char>(byte); }

bool touches_word(std::string_view text, std::size_t begin, std::size_t end) {
  return (begin > 0 && word_characters.contains(previous_character(text, begin))) ||
         (end < text.size() && word_characters.contains(next_character(text, end)));
}

}  // namespace

AddedToken read_added_token(const Field& token, bool is_special) {
  is_special = token["special"].flag_or(is_special);
  return {.content = token["content"].text(),
          .is_special = is_special,
          .is_normalized = token["normalized"].flag_or(!is_special),
          .is_single_word = token["single_word"].flag_or(false),
          .strips_left = token["lstrip"].flag_or(false),
          .strips_right = token["rstrip"].flag_or(false)};
}

void TokenFinder::add(std::string_view spelling, const AddedToken& token) {
  if (spelling.empty()) return;
  is_first_byte_[edge(0, spelling[0])] = true;
  std::size_t node = 0;
  for (const char byte : spelling) {
    const auto [child, is_new] = children_.try_emplace(edge(node, byte), token_of_node_.size());
    if (is_new) token_of_node_.emplace_back();
    node = child->second;
  }
  if (!token_of_node_[node]) token_of_node_[node] = token;
}

TokenFinder::Found TokenFinder::find(std::string_view text, std::size_t start) const {
  Found longest;
  for (std::size_t begin = start; begin < text.size() && longest.token == nullptr; ++begin) {
    if (!is_first_byte_[edge(0, text[begin])]) continue;
    for (std::size_t node = 0, end = begin; end < text.size();) {
      const auto child = children_.find(edge(node, text[end++]));
      if (child == children_.end()) break;
      node = child->second;
      if (token_of_node_[node]) longest = {&*token_of_node_[node], begin, end};
    }
  }
  return longest;
}

void TokenFinder::split(std::string_view text, bool ignores_special, const OnText& on_text,
                        const OnToken& on_token) const {
  std::size_t done = 0;
  for (Found found = find(text, 0); found.token != nullptr; found = find(text, found.end)) {
    const AddedToken& token = *found.token;
    if (token.is_special && ignores_special) continue;
    if (token.is_single_word && touches_word(text, found.begin, found.end)) continue;
    // A whitespace token can lie inside the whitespace that the previous token stripped.
    std::string_view before = text.substr(done, std::max(found.begin, done) - done);
    if (token.strips_left) before = without_trailing_space(before);
    if (!before.empty()) on_text(before);
    on_token(token.id);
    done = token.strips_right
               ? text.size() - without_leading_space(text.substr(std::max(found.end, done))).size()
               : found.end;
  }
  if (done < text.size()) on_text(text.substr(done));
}

AddedTokens::AddedTokens(const std::vector<AddedToken>& tokens, const Vocabulary& vocabulary,
                         const Normalizer& normalizer) {
  for (AddedToken token : tokens) {
    if (token.content.empty()) continue;
    const Id next_free = std::max(vocabulary.count(), end());
    token.id = id_of(token.content).value_or(vocabulary.id_of(token.content).value_or(next_free));
    ids_[token.content] = token.id;
    by_id_[token.id] = token;
  }
  for (auto& [id, token] : by_id_) {
    if (token.is_normalized) token.content = normalizer(token.content);
    (token.is_normalized ? normalized_ : raw_).add(token.content, token);
  }
}

std::optional<Id> AddedTokens::id_of(std::string_view content) const {
  const auto entry = ids_.find(content);
  if (entry == ids_.end()) return {};
  return entry->second;
}

bool AddedTokens::is_special(std::string_view content) const {
  const std::optional<Id> id = id_of(content);
  return id && by_id_.at(*id).is_special;
}

const AddedToken* AddedTokens::find(Id id) const {
  const auto entry = by_id_.find(id);
  return entry == by_id_.end() ? nullptr : &entry->second;
}

}  // namespace tare::models::tokens
