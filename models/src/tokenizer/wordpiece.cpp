// WordPiece, which repeatedly takes the longest token that matches the start of the rest of the word.
#include "tokenizer/model.h"
#include "tokenizer/unicode.h"

namespace tare::models::tokens {
namespace {

class WordPiece final : public Model {
 public:
  WordPiece(const Field& definition, const Entries& entries)
      : Model(entries),
        prefix_(definition["continuing_subword_prefix"].text_or("##")),
        unknown_(required_id(definition["unk_token"].text_or("[UNK]"), definition["unk_token"])),
        most_characters_(definition["max_input_chars_per_word"].number_or(100)) {}

  bool is_byte_level() const override { return false; }

  void encode(std::string_view word, Ids& ids) const override {
    const std::size_t before = ids.size();
    if (!is_too_long(word) && cover(word, ids)) return;
    ids.resize(before);
    ids.push_back(unknown_);
  }

 private:
  bool is_too_long(std::string_view word) const {
    return static_cast<double>(std::ssize(word) - std::ranges::count_if(word, is_continuation)) >
           most_characters_;
  }

  /// Appends the word's tokens. Returns false if no token matches at some position.
  bool cover(std::string_view word, Ids& ids) const {
    std::string candidate;
    for (std::string_view prefix; !word.empty(); prefix = prefix_) {
      std::size_t length = std::min(word.size(), vocabulary().longest_token());
      candidate.assign(prefix).append(word, 0, length);
      std::optional<Id> id;
      for (; length > 0; --length) {
        if (length < word.size() && is_continuation(word[length])) continue;
        id = vocabulary().id_of({candidate.data(), prefix.size() + length});
        if (id) break;
      }
      if (!id) return false;
      ids.push_back(*id);
      word.remove_prefix(length);
    }
    return true;
  }

  std::string prefix_;  ///< Marks a token that continues a word, such as "##".
  Id unknown_;
  double most_characters_;
};

}  // namespace

std::unique_ptr<const Model> read_wordpiece(const Field& definition, const Entries& entries) {
  return std::make_unique<WordPiece>(definition, entries);
}

}  // namespace tare::models::tokens
