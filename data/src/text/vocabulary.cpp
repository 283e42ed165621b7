#include <tare/data/vocabulary.h>

#include <unordered_map>

#include "base/fail.h"

namespace tare::data {

struct Vocabulary::State {
  std::vector<std::string> words;
  std::unordered_map<std::string_view, std::int64_t> ids;  // The keys point into `words`.
  std::optional<std::int64_t> unknown;
};

Vocabulary::Vocabulary(std::vector<std::string> words, const VocabularyOptions& options) {
  if (options.unknown && (*options.unknown < 0 || *options.unknown >= std::ssize(words))) {
    fail<ValueError>("Vocabulary: got {} as the unknown id, expected the id of one of its {} words",
                     *options.unknown, words.size());
  }
  auto state = std::make_shared<State>();
  state->words = std::move(words);
  state->unknown = options.unknown;
  state->ids.reserve(state->words.size());
  for (std::int64_t id = 0; id < std::ssize(state->words); ++id) {
    const auto [place, is_new] = state->ids.try_emplace(state->words[id], id);
    if (!is_new) {
      fail<ValueError>("Vocabulary: got '{}' at both {} and {}, expected distinct words", place->first,
                       place->second, id);
    }
  }
  state_ = std::move(state);
}

const Vocabulary::State& Vocabulary::state() const {
  static const State no_words{};
  return state_ != nullptr ? *state_ : no_words;
}

std::int64_t Vocabulary::id(std::string_view word) const {
  if (const auto found = state().ids.find(word); found != state().ids.end()) return found->second;
  if (!unknown()) {
    fail<ValueError>(
        "Vocabulary: '{}' is not among its {} words; set the option `unknown` to give such words an id", word,
        size());
  }
  return *unknown();
}

const std::string& Vocabulary::word(std::int64_t id) const {
  if (id < 0 || id >= size())
    fail<IndexError>("Vocabulary: the id {} is out of range; there are {} words", id, size());
  return words()[id];
}

bool Vocabulary::contains(std::string_view word) const { return state().ids.contains(word); }
const std::vector<std::string>& Vocabulary::words() const { return state().words; }
std::optional<std::int64_t> Vocabulary::unknown() const { return state().unknown; }

}  // namespace tare::data
