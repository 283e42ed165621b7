// Numbers words or class names by their position in a list.
//
//   data::Vocabulary words({"<unk>", "cat", "dog"}, {.unknown = 0});
//   words.id("dog");     // 2
//   words.id("zebra");   // 0
//   words.word(1);       // "cat"
//
// It never changes, so copies share the list, and threads may share a copy.
#pragma once

#include <tare/core/visibility.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tare::data {

struct VocabularyOptions {
  /// The id of every word that is not in the list. Without it, such a word is a ValueError.
  std::optional<std::int64_t> unknown = {};
};

class TARE_API Vocabulary {
 public:
  Vocabulary() = default;
  /// The words must be distinct.
  explicit Vocabulary(std::vector<std::string> words, const VocabularyOptions& options = {});

  std::int64_t size() const { return std::ssize(words()); }
  std::int64_t id(std::string_view word) const;
  /// An id outside 0 to size() - 1 is an IndexError.
  const std::string& word(std::int64_t id) const;
  bool contains(std::string_view word) const;
  const std::vector<std::string>& words() const;
  std::optional<std::int64_t> unknown() const;

 private:
  struct State;
  const State& state() const;
  std::shared_ptr<const State> state_;
};

}  // namespace tare::data
