// The tokenizer of a published model: byte-level BPE or WordPiece. It gives the same ids as Hugging Face's
// `tokenizers` library.
//
//   const models::Tokenizer tokenizer("distilbert/distilgpt2");
//   const models::Ids ids = tokenizer.encode("Hello world");   // 15496, 995
//   std::cout << tokenizer.decode(ids);
#pragma once

#include <tare/models/hub.h>

#include <cstdint>
#include <span>
#include <vector>

namespace tare::models {

/// A sequence of token ids.
using Ids = std::vector<std::int64_t>;

/// Options for Tokenizer::encode() and Tokenizer::encode_pair().
struct EncodeOptions {
  /// Whether to add the special tokens that the model expects around a text, such as `[CLS]` and `[SEP]`.
  bool add_special_tokens = true;
  /// Truncates the result to this many ids, including the special tokens. By default nothing is truncated.
  /// For a pair, the shorter text keeps up to half of the available ids, and the longer text gets the rest. A
  /// length that is too small for the special tokens causes a ValueError.
  std::optional<std::int64_t> max_length = {};
  /// Whether to encode special tokens that appear in the text, such as `<|im_end|>`, as ordinary characters.
  bool split_special_tokens = false;
};

/// The result of Tokenizer::encode_pair().
struct EncodedPair {
  Ids ids = {};
  Ids type_ids = {};  ///< The segment of each id, which models accept as "token_type_ids".
};

/// Options for Tokenizer::decode() and TextStream.
struct DecodeOptions {
  /// Whether to leave special tokens out of the text.
  bool skip_special_tokens = false;
};

/// The ids of the beginning-of-sequence, end-of-sequence and padding tokens. An id is absent if the tokenizer
/// has no such token.
struct SpecialTokens {
  std::optional<std::int64_t> bos = {}, eos = {}, pad = {};
};

/// Converts between text and token ids. Copies of a Tokenizer share their data, and any number of threads may
/// use one at once. docs/reference/hub.md lists the kinds of tokenizer that are supported.
class TARE_API Tokenizer {
 public:
  /// Reads the tokenizer of a model. Throws a ValueError that names any feature that Tare does not support.
  /// For a damaged file, it throws a FileError that names the file and the field.
  explicit Tokenizer(const Repository& model);
  /// Reads the tokenizer from a folder or a hub name, as described for Repository.
  explicit Tokenizer(const std::string& model) : Tokenizer(Repository(model)) {}

  /// Returns the ids of a text. Throws a ValueError if the text is not valid UTF-8. The time taken is linear
  /// in the length of the text, except that the BPE merges within one word take O(n log n).
  Ids encode(std::string_view text, const EncodeOptions& options = {}) const;
  /// Encodes two texts as one sequence, such as a question and its context.
  EncodedPair encode_pair(std::string_view first, std::string_view second,
                          const EncodeOptions& options = {}) const;
  /// Returns the text for a sequence of ids. Bytes that are not valid UTF-8 become U+FFFD, and ids outside
  /// the vocabulary are skipped.
  std::string decode(std::span<const std::int64_t> ids, const DecodeOptions& options = {}) const;

  /// Returns the size of the vocabulary, which is one more than the largest id.
  std::int64_t size() const;
  /// Returns the id of a token, or nothing if the vocabulary lacks it. Spell the token as `tokenizer.json`
  /// does.
  std::optional<std::int64_t> id_of(std::string_view token) const;
  /// Returns a token as `tokenizer.json` spells it, or an empty string for an id outside the vocabulary.
  std::string token_of(std::int64_t id) const;
  /// Returns the ids of the beginning-of-sequence, end-of-sequence and padding tokens.
  const SpecialTokens& special_tokens() const;
  /// Returns the source of the model's Jinja chat template, or an empty string if there is none.
  const std::string& chat_template() const;

  /// Writes the files that the tokenizer was read from into `folder`, and removes the files of any other
  /// tokenizer there. The files are unchanged, except that the tokenizer's class is added to
  /// `tokenizer_config.json` if that file named none.
  void save(const std::string& folder) const;

 private:
  friend class TextStream;
  struct State;
  std::shared_ptr<const State> state_;
};

/// Decodes ids one at a time, as a model generates them. No piece of text ends in the middle of a UTF-8
/// character, and the pieces together equal Tokenizer::decode() of all the ids.
class TARE_API TextStream {
 public:
  explicit TextStream(const Tokenizer& tokenizer, const DecodeOptions& options = {});

  /// Adds the next id, and returns the text that is now complete, which may be empty.
  std::string add(std::int64_t id);
  /// Returns the text that add() has held back. Call it after the last id.
  std::string finish();

 private:
  Tokenizer tokenizer_;
  DecodeOptions options_;
  std::string held_;
  bool is_at_start_ = true;
};

}  // namespace tare::models
