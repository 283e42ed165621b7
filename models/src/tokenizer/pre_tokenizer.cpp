#include "tokenizer/pre_tokenizer.h"

#include "tokenizer/regex.h"
#include "tokenizer/unicode.h"

namespace tare::models::tokens {
namespace {

using OnWord = PreTokenizer::OnWord;

constexpr const char* gpt2_pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// What happens to a delimiter when the text is split.
enum class Behavior : std::uint8_t { removed, isolated, merged_with_previous, merged_with_next, contiguous };

Behavior behavior_of(const Field& field) {
  const std::string name = field.text_or("Isolated");
  if (name == "Removed") return Behavior::removed;
  if (name == "Isolated") return Behavior::isolated;
  if (name == "MergedWithPrevious") return Behavior::merged_with_previous;
  if (name == "MergedWithNext") return Behavior::merged_with_next;
  if (name == "Contiguous") return Behavior::contiguous;
  field.refuse_as_unsupported("the split behavior " + name);
}

/// Splits a text into words, given a pattern's matches in order. The matches are the delimiters. If
/// `is_inverted` is set, the text between the matches is the delimiters instead.
class Cutter {
 public:
  Cutter(std::string_view text, Behavior behavior, bool is_inverted, const OnWord& on_word)
      : text_(text), behavior_(behavior), is_inverted_(is_inverted), on_word_(on_word) {}

  void add_match(std::size_t begin, std::size_t end) {
    if (end_ < begin) extend_to(begin, is_inverted_);
    extend_to(end, !is_inverted_);
  }

  void finish() {
    if (end_ < text_.size()) extend_to(text_.size(), is_inverted_);
    cut();
  }

 private:
  bool continues_word(bool is_delimiter) const {
    switch (behavior_) {
      case Behavior::merged_with_previous: return is_delimiter && !was_delimiter_;
      case Behavior::merged_with_next: return was_delimiter_ && !is_delimiter;
      case Behavior::contiguous: return is_delimiter == was_delimiter_;
      default: return false;
    }
  }

  void extend_to(std::size_t end, bool is_delimiter) {
    if (!continues_word(is_delimiter)) cut();
    end_ = end;
    was_delimiter_ = is_delimiter;
  }

  void cut() {
    const bool is_removed = was_delimiter_ && behavior_ == Behavior::removed;
    if (begin_ < end_ && !is_removed) on_word_(text_.substr(begin_, end_ - begin_));
    begin_ = end_;
  }

  std::string_view text_;
  Behavior behavior_;
  bool is_inverted_;
  const OnWord& on_word_;
  std::size_t begin_ = 0, end_ = 0;  ///< The bounds of the current word.
  bool was_delimiter_ = false;
};

PreTokenizer::Step splitting_at(const CodeSet& delimiters, Behavior behavior) {
  return [&delimiters, behavior](std::string_view text, const OnWord& on_word) {
    Cutter cutter(text, behavior, false, on_word);
    for (std::size_t end = 0; end < text.size();) {
      const std::size_t begin = end;
      if (delimiters.contains(next_character(text, end))) cutter.add_match(begin, end);
    }
    cutter.finish();
  };
}

PreTokenizer::Step splitting_at(const Regex& pattern, Behavior behavior, bool is_inverted = false) {
  return [pattern, behavior, is_inverted](std::string_view text, const OnWord& on_word) {
    Cutter cutter(text, behavior, is_inverted, on_word);
    pattern.for_each_match(text, [&](std::size_t begin, std::size_t end) { cutter.add_match(begin, end); });
    cutter.finish();
  };
}

void add_prefix_space(std::string_view text, const OnWord& on_word) {
  on_word(text.starts_with(' ') ? text : " " + std::string(text));
}

}  // namespace

PreTokenizer::PreTokenizer(const Field& definition, const Field& overrides) {
  for (const Field& step : steps_of(definition, "pretokenizers")) {
    if (is_byte_level_)
      step.refuse_as_unsupported("the pre-tokenizer " + step["type"].text() + " after ByteLevel");
    add_steps(step, overrides);
  }
}

void PreTokenizer::add_steps(const Field& step, const Field& overrides) {
  const std::string& type = step["type"].text();
  if (type == "ByteLevel") {
    is_byte_level_ = true;
    if (overrides["add_prefix_space"].flag_or(step["add_prefix_space"].flag_or(true))) {
      steps_.emplace_back(add_prefix_space);
    }
    if (step["use_regex"].flag_or(true))
      steps_.push_back(splitting_at(Regex(gpt2_pattern, step), Behavior::isolated));
  } else if (type == "BertPreTokenizer") {
    steps_.push_back(splitting_at(spaces, Behavior::removed));
    steps_.push_back(splitting_at(punctuation, Behavior::isolated));
  } else if (type == "Whitespace") {
    steps_.push_back(splitting_at(spaces, Behavior::removed));
    steps_.push_back(splitting_at(word_characters, Behavior::contiguous));
  } else if (type == "WhitespaceSplit") {
    steps_.push_back(splitting_at(spaces, Behavior::removed));
  } else if (type == "Punctuation") {
    steps_.push_back(splitting_at(punctuation, behavior_of(step["behavior"])));
  } else if (type == "Digits") {
    const bool is_each_alone = step["individual_digits"].flag_or(false);
    steps_.push_back(splitting_at(numerals, is_each_alone ? Behavior::isolated : Behavior::contiguous));
  } else if (type == "Split") {
    steps_.push_back(
        splitting_at(Regex(step["pattern"]), behavior_of(step["behavior"]), step["invert"].flag_or(false)));
  } else {
    step.refuse_as_unsupported("the pre-tokenizer " + type);
  }
}

void PreTokenizer::split(std::string_view text, const OnWord& on_word) const {
  if (!text.empty()) split_from(0, text, on_word);
}

void PreTokenizer::split_from(std::size_t step, std::string_view text, const OnWord& on_word) const {
  if (step == steps_.size()) return on_word(text);
  const auto next = [&](std::string_view word) { split_from(step + 1, word, on_word); };
  steps_[step](text, std::cref(next));  // A reference, so that std::function does not allocate.
}

}  // namespace tare::models::tokens
