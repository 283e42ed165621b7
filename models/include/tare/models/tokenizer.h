// A published model's tokenizer: byte-level BPE or WordPiece, with the ids of the `tokenizers` library.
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

using Ids = std::vector<std::int64_t>;

struct EncodeOptions {
  bool add_special_tokens = true;  ///< Those that the model expects around a text, such as [CLS] and [SEP].
  /// Truncate to this many ids, special tokens included. Of a pair, the longer text loses its end first.
  std::optional<std::int64_t> max_length = {};
  /// Read "<|im_end|>" and its like in the text as ordinary characters, rather than as special tokens.
  bool split_special_tokens = false;
};

struct EncodedPair {
  Ids ids = {};
  Ids type_ids = {};  ///< Which of the two texts each id belongs to, as the model numbers them.
};

struct DecodeOptions {
  bool skip_special_tokens = false;
};

struct SpecialTokens {
  std::optional<std::int64_t> bos = {}, eos = {}, pad = {};
};

/// A handle. Any number of threads may use one at once.
class TARE_API Tokenizer {
 public:
  /// What Tare does not implement is a ValueError that names it.
  explicit Tokenizer(const Repository& model);
  explicit Tokenizer(const std::string& model) : Tokenizer(Repository(model)) {}

  /// Text must be UTF-8.
  Ids encode(std::string_view text, const EncodeOptions& options = {}) const;
  EncodedPair encode_pair(std::string_view first, std::string_view second,
                          const EncodeOptions& options = {}) const;
  /// Bytes that are no character become U+FFFD. An id beyond the vocabulary gives no text.
  std::string decode(std::span<const std::int64_t> ids, const DecodeOptions& options = {}) const;

  /// One more than the largest id.
  std::int64_t size() const;
  /// Tokens are spelled as in tokenizer.json. That of an id beyond the vocabulary is empty.
  std::optional<std::int64_t> id_of(std::string_view token) const;
  std::string token_of(std::int64_t id) const;
  const SpecialTokens& special_tokens() const;
  /// The text of the model's Jinja template for chats. It is empty if there is none.
  const std::string& chat_template() const;

  /// Writes the files that it was read from, and removes those of any other tokenizer in the folder.
  void save(const std::string& folder) const;

 private:
  friend class TextStream;
  struct State;
  std::shared_ptr<const State> state_;
};

/// Decodes ids as they come. The pieces never split a character, and together equal decode() of all the ids.
class TARE_API TextStream {
 public:
  explicit TextStream(const Tokenizer& tokenizer, const DecodeOptions& options = {});

  /// The text that this id completes, which may be empty.
  std::string add(std::int64_t id);
  /// What was still held back.
  std::string finish();

 private:
  Tokenizer tokenizer_;
  DecodeOptions options_;
  std::string held_;
  bool is_at_start_ = true;
};

}  // namespace tare::models
