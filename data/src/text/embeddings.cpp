// Reads word vectors. Each line is a word and its numbers, separated by spaces. word2vec and fastText files
// start with a line that gives the number of words and dimensions. Some GloVe words contain spaces, so each
// line is parsed from its end.
#include "text/embeddings.h"

#include <charconv>
#include <cmath>
#include <deque>
#include <limits>
#include <unordered_set>

#include "base/fail.h"
#include "base/log.h"
#include "files/host_tensor.h"
#include "text/line_reader.h"
#include "text/utf8.h"

namespace tare::data {
namespace {

constexpr std::int64_t max_dimensions = 1 << 16;

/// Removes and returns the last field of a line, which must already be trimmed.
std::string_view pop_field(std::string_view& line) {
  std::size_t start = line.size();
  while (start > 0 && !is_blank(line[start - 1])) --start;
  const std::string_view field = line.substr(start);
  line = trimmed(line.substr(0, start));
  return field;
}

template <class T>
std::optional<T> number(std::string_view field) {
  T value{};
  if (field.starts_with('+') && !field.starts_with("+-")) field.remove_prefix(1);
  const auto [end, error] = std::from_chars(field.begin(), field.end(), value);
  return error == std::errc() && end == field.end() ? std::optional(value) : std::nullopt;
}

std::int64_t numbers_after_word(std::string_view line) {
  std::int64_t count = 0;
  while (number<double>(pop_field(line)) && !line.empty()) ++count;
  return count;
}

class VectorFile {
 public:
  VectorFile(const std::string& path, const VectorFileOptions& options)
      : lines_(path, {.encoding = options.encoding, .skip_blank = true}),
        max_words_(options.max_words.value_or(INT64_MAX)) {
    if (max_words_ < 1)
      fail<ValueError>("read_embeddings: got {} as max_words, expected at least 1", max_words_);
    advance();
    if (line_ && read_count_line()) advance();
    if (!line_) fail<FileError>("{}: the file holds no word vectors", path);

    const std::int64_t dimensions = numbers_after_word(*line_);
    if (dimensions == 0)
      refuse(text("got {}, expected a word and its numbers, separated by spaces", shown(*line_)));
    if (dimensions > max_dimensions)
      refuse(text("it has {} numbers, but the limit is {}", dimensions, max_dimensions));
    vector_.resize(stated_words_ ? stated_dimensions_ : dimensions);
  }

  std::int64_t dimensions() const { return std::ssize(vector_); }

  /// Calls `visit(word, vector)` for each line.
  template <class Visit>
  void read(const Visit& visit) {
    std::int64_t words = 0;
    for (; line_; advance()) {
      visit(parse(*line_), std::span<const float>(vector_));
      if (++words == max_words_) return;
    }
    if (stated_words_ && words != *stated_words_) {
      fail<FileError>("{}: the file is truncated or damaged: it has {} words, and its first line says {}",
                      lines_.path(), words, *stated_words_);
    }
  }

 private:
  void advance() {
    line_ = lines_.next();
    if (line_) line_ = trimmed(*line_);
  }

  [[noreturn]] void refuse(const std::string& cause) const {
    fail<FileError>("{}, line {}: {}", lines_.path(), lines_.line(), cause);
  }

  bool read_count_line() {
    std::string_view rest = *line_;
    const auto dimensions = number<std::int64_t>(pop_field(rest));
    const auto words = number<std::int64_t>(rest);
    if (!words || !dimensions) return false;
    if (*words < 0 || *dimensions < 1 || *dimensions > max_dimensions) {
      refuse(
          text("got {}, expected a number of words, and 1 to {} dimensions", shown(*line_), max_dimensions));
    }
    // A number takes at least a digit and a space.
    if (static_cast<std::size_t>(std::min(*words, max_words_)) > lines_.most_bytes() / (2 * *dimensions)) {
      refuse(text("the file is truncated or damaged: it is too short for {} words of {} dimensions", *words,
                  *dimensions));
    }
    stated_words_ = words;
    stated_dimensions_ = *dimensions;
    return true;
  }

  /// Fills `vector_`, and returns the word.
  std::string_view parse(std::string_view line) {
    const auto refuse_count = [&] {
      refuse(text("expected a word and {} numbers, but {} has {}", vector_.size(), shown(line),
                  numbers_after_word(line)));
    };
    std::string_view word = line;
    for (std::size_t i = vector_.size(); i-- > 0;) {
      const std::string_view field = pop_field(word);
      if (word.empty()) refuse_count();
      const std::optional<double> value = number<double>(field);
      if (!value || !(std::abs(*value) <= std::numeric_limits<float>::max())) {
        refuse(text("got {} as number {} of {}, expected a finite float32", shown(field), i + 1,
                    vector_.size()));
      }
      vector_[i] = static_cast<float>(*value);
    }
    if (numbers_after_word(word) > 0) refuse_count();
    return word;
  }

  LineReader lines_;
  std::int64_t max_words_;
  std::optional<std::string_view> line_;
  std::optional<std::int64_t> stated_words_;
  std::int64_t stated_dimensions_ = 0;
  std::vector<float> vector_;
};

}  // namespace

void for_each_vector(const std::string& path, const VectorFileOptions& options,
                     const std::function<void(std::string_view word, std::span<const float> vector)>& visit) {
  VectorFile(path, options).read(visit);
}

Embeddings read_embeddings(const std::string& path, const VectorFileOptions& options) {
  VectorFile file(path, options);
  std::vector<std::string> words;
  std::unordered_set<std::string> seen;
  std::deque<float> values;  // Unlike a vector, a deque grows without copying or over-allocating.
  std::int64_t repeats = 0;
  file.read([&](std::string_view word, std::span<const float> vector) {
    if (!seen.emplace(word).second) {
      ++repeats;
      return;
    }
    words.emplace_back(word);
    values.insert(values.end(), vector.begin(), vector.end());
  });
  if (repeats > 0) {
    write_log(LogLevel::warning,
              text("{}: {} of its lines repeat a word; each word keeps its first vector", path, repeats));
  }
  const Tensor vectors = host_tensor({std::ssize(words), file.dimensions()}, float32);
  std::ranges::copy(values, memory_of<float>(vectors).begin());
  return {Vocabulary(std::move(words)), vectors};
}

EmbeddingMatrix read_embeddings(const std::string& path, const Vocabulary& vocabulary,
                                const VectorFileOptions& options) {
  VectorFile file(path, options);
  const Tensor vectors = host_tensor({vocabulary.size(), file.dimensions()}, float32);
  const std::span<float> values = memory_of<float>(vectors);
  std::ranges::fill(values, 0.0F);
  std::vector<bool> found(vocabulary.size());
  file.read([&](std::string_view word, std::span<const float> vector) {
    if (!vocabulary.contains(word)) return;
    const std::int64_t id = vocabulary.id(word);
    if (!found[id]) std::ranges::copy(vector, values.begin() + id * file.dimensions());
    found[id] = true;
  });
  return {vectors, std::count(found.begin(), found.end(), true)};
}

}  // namespace tare::data
