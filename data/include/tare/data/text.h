// Text files, their words, and pretrained vectors for those.
//
//   data::Dataset lines = data::text_lines("books/*.txt.gz");
//   data::Vocabulary words = data::build_vocabulary(lines, {.max_size = 20000});
//   Tensor ids = data::encode("to be or not to be", words);   // int64 [6]
//   auto [vectors, found] = data::read_embeddings("glove.6B.100d.txt", words);
//
// Files may be gzipped, and their lines may end in LF, CRLF or CR. All text comes out as UTF-8.
#pragma once

#include <tare/data/sources.h>

namespace tare::data {

struct TextOptions {
  /// Any that iconv knows, such as "windows-1252", for files without a byte-order mark. If empty, UTF-8.
  std::string encoding = {};
  bool skip_blank = false;   ///< Leave out lines of nothing but spaces and tabs.
  Bytes max_line = 256_MiB;  ///< A longer one is an error.
};

/// A stream whose inputs are the lines, without their ends, as from_text() gives them.
TARE_API Dataset text_lines(const Files& files, const TextOptions& options = {});

struct WordOptions {
  bool lowercase = false;
  bool split_punctuation = false;  ///< Each mark is a word, except for an apostrophe within one.
};

/// Splits at white space.
TARE_API std::vector<std::string> split_words(std::string_view text, const WordOptions& options = {});

struct CountingOptions {
  std::optional<std::int64_t> max_size = {};  ///< With the reserved words.
  std::int64_t min_count = 1;
  std::vector<std::string> reserved = {"<pad>", "<unk>"};  ///< They get the first ids.
  std::optional<std::int64_t> unknown = 1;                 ///< As in VocabularyOptions.
  WordOptions words = {};
  std::string field = "inputs";  ///< The text to count: a field's name, or "inputs" or "targets".
  Bytes buffer = 128_MiB;        ///< For the counts. Whenever it is full, the rarer half is forgotten.
};

/// Reads `texts` once. After the reserved words come the commonest, and equally common ones in byte order.
TARE_API Vocabulary build_vocabulary(const Dataset& texts, const CountingOptions& options = {});

struct EncodeOptions {
  WordOptions words = {};
  std::optional<std::int64_t> start = {}, end = {};  ///< Ids to put before and after those of the words.
};

/// The ids of the words, as int64 [length] on the host.
TARE_API Tensor encode(std::string_view text, const Vocabulary& vocabulary,
                       const EncodeOptions& options = {});

struct VectorFileOptions {
  std::string encoding = {};                   ///< As in TextOptions.
  std::optional<std::int64_t> max_words = {};  ///< Read no further. Files list the commonest words first.
};

struct Embeddings {
  Vocabulary words;
  Tensor vectors;  ///< float32 [words, dimensions] on the host.
};

/// From the text formats of GloVe, word2vec and fastText. A word that comes twice keeps its first vector.
TARE_API Embeddings read_embeddings(const std::string& path, const VectorFileOptions& options = {});

struct EmbeddingMatrix {
  Tensor vectors;      ///< One row for each word of the vocabulary, with zeros for those that the file lacks.
  std::int64_t found;  ///< How many it has.
};

/// Holds no more of the file than the vectors that are asked for.
TARE_API EmbeddingMatrix read_embeddings(const std::string& path, const Vocabulary& vocabulary,
                                         const VectorFileOptions& options = {});

}  // namespace tare::data
