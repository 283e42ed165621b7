// Reads text files, splits text into words, builds vocabularies and loads pretrained word vectors. See
// docs/reference/text-files.md.
//
//   data::Dataset lines = data::text_lines("books/*.txt.gz");
//   data::Vocabulary words = data::build_vocabulary(lines, {.max_size = 20000});
//   Tensor ids = data::encode("to be or not to be", words);   // int64 [6]
//   auto [vectors, found] = data::read_embeddings("glove.6B.100d.txt", words);
//
// Files may be gzipped, and their lines may end in LF, CRLF or CR. All text is converted to UTF-8.
#pragma once

#include <tare/data/sources.h>

namespace tare::data {

/// Options for text_lines().
struct TextOptions {
  /// The encoding of the files, such as "windows-1252". Any name that iconv knows is accepted, and the
  /// default is UTF-8. A byte-order mark in a file overrides this option.
  std::string encoding = {};
  bool skip_blank = false;   ///< Skip lines that are empty or have only spaces and tabs.
  Bytes max_line = 256_MiB;  ///< A line that is longer than this throws a FileError.
};

/// Returns a stream with one sample per line. The input is the line without its line ending, as uint8
/// `[length]`. Read it with to_text().
TARE_API Dataset text_lines(const Files& files, const TextOptions& options = {});

/// Controls how text is split into words.
struct WordOptions {
  /// Convert each word to lower case.
  bool lowercase = false;
  /// Treat each punctuation mark as a separate word, except for an apostrophe inside a word.
  bool split_punctuation = false;
};

/// Splits UTF-8 text into words at white space.
TARE_API std::vector<std::string> split_words(std::string_view text, const WordOptions& options = {});

/// Options for build_vocabulary().
struct CountingOptions {
  /// The largest size of the vocabulary, including the reserved words.
  std::optional<std::int64_t> max_size = {};
  /// Leave out words that occur fewer times than this.
  std::int64_t min_count = 1;
  /// Special words, which get the first ids.
  std::vector<std::string> reserved = {"<pad>", "<unk>"};
  /// The id for words that are not in the vocabulary. It must be the id of a reserved word. If absent,
  /// looking up such a word throws a ValueError.
  std::optional<std::int64_t> unknown = 1;
  /// How to split the text. Pass the same options to encode().
  WordOptions words = {};
  /// The field that holds the text: its name, or "inputs" or "targets" if that part has a single tensor.
  std::string field = "inputs";
  /// The memory for the word counts; the default holds about a million distinct words. Whenever the buffer
  /// fills up, the rarer half of the words is discarded. The counts are then approximate, and a warning gives
  /// their largest possible error.
  Bytes buffer = 128_MiB;
};

/// Reads `texts` once, and returns a vocabulary of its words. The reserved words come first, and the others
/// follow from most to least frequent. Ties are sorted by their bytes.
TARE_API Vocabulary build_vocabulary(const Dataset& texts, const CountingOptions& options = {});

/// Options for encode().
struct EncodeOptions {
  /// How to split the text.
  WordOptions words = {};
  /// `start` is an id to put before the words, and `end` is an id to put after them.
  std::optional<std::int64_t> start = {}, end = {};
};

/// Splits `text` into words, and returns their ids as int64 `[length]` on the host.
TARE_API Tensor encode(std::string_view text, const Vocabulary& vocabulary,
                       const EncodeOptions& options = {});

/// Options for read_embeddings().
struct VectorFileOptions {
  /// The text encoding. See TextOptions::encoding.
  std::string encoding = {};
  /// Stop after this many words. These files usually list the most frequent words first.
  std::optional<std::int64_t> max_words = {};
};

/// Words and their vectors. Row `i` of `vectors` belongs to the word with id `i`.
struct Embeddings {
  Vocabulary words;
  Tensor vectors;  ///< float32 `[words, dimensions]`, on the host.
};

/// Reads all the word vectors from a file in the text format of GloVe, word2vec or fastText. A word that
/// appears twice keeps its first vector. The binary formats are not supported.
TARE_API Embeddings read_embeddings(const std::string& path, const VectorFileOptions& options = {});

/// Pretrained vectors for the words of a vocabulary.
struct EmbeddingMatrix {
  Tensor vectors;      ///< One row per word of the vocabulary. The row is zero if the file lacks the word.
  std::int64_t found;  ///< The number of the vocabulary's words that the file has.
};

/// Reads the vectors of the words in `vocabulary`, in order of id. The file is streamed, so the other vectors
/// use no memory.
TARE_API EmbeddingMatrix read_embeddings(const std::string& path, const Vocabulary& vocabulary,
                                         const VectorFileOptions& options = {});

}  // namespace tare::data
