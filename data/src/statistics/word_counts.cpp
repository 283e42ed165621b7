// Builds a vocabulary by counting words in bounded memory.
#include <unordered_map>

#include "base/log.h"
#include "statistics/field.h"
#include "text/utf8.h"
#include "text/words.h"

namespace tare::data {
namespace {

/// Counts words by lossy counting, which is exact until the buffer fills. After that, a count is too low by
/// at most error(), and every word that occurs more than error() times is still present.
class WordCounts {
 public:
  explicit WordCounts(Bytes buffer) : buffer_(buffer) {}

  void add(std::string_view word) {
    if (const auto found = entries_.find(word); found != entries_.end()) {
      ++found->second.count;
      return;
    }
    entries_.emplace(word, Entry{1, error_});
    bytes_ += entry_bytes + word.size();
    if (bytes_ > buffer_.count()) forget_rarer_half();
  }

  void remove(const std::string& word) { entries_.erase(word); }
  std::int64_t error() const { return error_; }

  /// Returns the words from most to least frequent.
  std::vector<std::string_view> ranked(std::int64_t min_count) const {
    std::vector<std::pair<std::int64_t, std::string_view>> order;
    for (const auto& [word, entry] : entries_) {
      if (entry.count >= min_count) order.emplace_back(-entry.count, word);
    }
    std::ranges::sort(order);
    std::vector<std::string_view> words;
    for (const auto& [count, word] : order) words.push_back(word);
    return words;
  }

 private:
  struct Entry {
    std::int64_t count;
    std::int64_t unseen;  // An upper bound on the occurrences discarded before this entry was added.
  };
  static constexpr std::size_t entry_bytes = 128;  // A node, its bucket, and its share of ranked().

  void forget_rarer_half() {
    std::vector<std::int64_t> bounds;
    for (const auto& [word, entry] : entries_) bounds.push_back(entry.count + entry.unseen);
    const auto median = bounds.begin() + std::ssize(bounds) / 2;
    std::ranges::nth_element(bounds, median);
    error_ = *median;
    std::erase_if(entries_,
                  [&](const auto& item) { return item.second.count + item.second.unseen <= error_; });
    bytes_ = 0;
    for (const auto& [word, entry] : entries_) bytes_ += entry_bytes + word.size();
  }

  std::unordered_map<std::string, Entry, TextHash, std::equal_to<>> entries_;
  Bytes buffer_;
  std::size_t bytes_ = 0;
  std::int64_t error_ = 0;
};

}  // namespace

Vocabulary build_vocabulary(const Dataset& texts, const CountingOptions& options) {
  const std::int64_t max_size = options.max_size.value_or(INT64_MAX);
  if (max_size < std::ssize(options.reserved)) {
    fail<ValueError>("build_vocabulary: got {} as max_size, expected room for the {} reserved words",
                     max_size, options.reserved.size());
  }
  if (options.unknown && (*options.unknown < 0 || *options.unknown >= std::ssize(options.reserved))) {
    fail<ValueError>(
        "build_vocabulary: got {} as `unknown`, expected none, or the id of one of the {} reserved words",
        *options.unknown, options.reserved.size());
  }

  WordCounts counts(options.buffer);
  for (const Sample& sample : texts.is_batched() ? texts.unbatch() : texts) {
    const std::string line = to_text(field_of(sample, options.field, "build_vocabulary"));
    Words words(line, options.words);
    for (std::string_view word = words.next(); !word.empty(); word = words.next()) counts.add(word);
  }
  if (counts.error() > 0) {
    write_log(LogLevel::warning, text("build_vocabulary: the words did not fit in {}, so a count may be too "
                                      "low by up to {}; use a larger `buffer` for exact counts",
                                      options.buffer, counts.error()));
  }

  std::vector<std::string> words = options.reserved;
  for (const std::string& word : words) counts.remove(word);
  for (const std::string_view word : counts.ranked(options.min_count)) {
    if (std::ssize(words) == max_size) break;
    words.emplace_back(word);
  }
  return Vocabulary(std::move(words), {.unknown = options.unknown});
}

}  // namespace tare::data
