// Maps words or class names to integer ids and back. A word's id is its position in a list.
//
//   data::Vocabulary words({"<unk>", "cat", "dog"}, {.unknown = 0});
//   words.id("dog");     // 2
//   words.id("zebra");   // 0
//   words.word(1);       // "cat"
//
// A Vocabulary is immutable, so copies are cheap and several threads may use it at the same time.
#pragma once

#include <tare/core/visibility.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tare::data {

/// Options for the Vocabulary constructor.
struct VocabularyOptions {
  /// The id to return for any word that is not in the list. If absent, such a word throws a ValueError.
  std::optional<std::int64_t> unknown = {};
};

/// An immutable list of distinct words, with lookup in both directions.
class TARE_API Vocabulary {
 public:
  Vocabulary() = default;
  /// Gives the words the ids 0, 1, 2 and so on. Throws a ValueError if a word appears twice.
  explicit Vocabulary(std::vector<std::string> words, const VocabularyOptions& options = {});

  /// Returns the number of words.
  std::int64_t size() const { return std::ssize(words()); }
  /// Returns the id of `word`. For a word that is not in the list, returns the unknown id, or throws a
  /// ValueError if there is none.
  std::int64_t id(std::string_view word) const;
  /// Returns the word with this id. Throws an IndexError if the id is out of range.
  const std::string& word(std::int64_t id) const;
  /// Returns whether `word` is in the list.
  bool contains(std::string_view word) const;
  /// Returns all the words, in order of id.
  const std::vector<std::string>& words() const;
  /// Returns the id of unknown words, if there is one.
  std::optional<std::int64_t> unknown() const;

 private:
  struct State;
  const State& state() const;
  std::shared_ptr<const State> state_;
};

}  // namespace tare::data
