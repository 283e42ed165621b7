// Lines, their words, and word vectors.
#include <tare/core/error.h>
#include <tare/data/text.h>

#include <stdexcept>

#include "fuzz/fuzz.h"

void tare::test::fuzz(const std::string& path, std::span<const std::byte> /*bytes*/) {
  try {
    const data::Embeddings all = data::read_embeddings(path);
    if (data::read_embeddings(path, all.words).found != all.words.size()) {
      throw std::logic_error("a file lacks some of its own words");
    }
  } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): it may still be good text.
  }

  const data::Dataset lines =
      data::text_lines(path, {.max_line = 4_KiB}).skip_errors({.at_most = 20}).take(1000);
  const data::WordOptions words{.lowercase = true, .split_punctuation = true};
  const data::Vocabulary vocabulary = data::build_vocabulary(lines, {.words = words, .buffer = 4_KiB});
  for (const data::Sample& sample : lines) {
    const std::string line = data::to_text(sample.inputs);
    if (line.find_first_of(std::string("\r\n\0\xFF", 4)) != std::string::npos) {
      throw std::logic_error("a line holds a line end, or is not text");
    }
    data::encode(line, vocabulary, {.words = words});
  }
}
