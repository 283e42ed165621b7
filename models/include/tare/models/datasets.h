// Training data for language models and classifiers.
//
//   auto blocks = models::token_blocks(data::text_lines("notes.txt"), tokenizer, 512).shuffle().batch(2);
//   auto chats = models::chats("chats.jsonl", tokenizer).shuffle().padded_batch(2, {.multiple_of = 64});
#pragma once

#include <tare/data/sources.h>
#include <tare/models/chat.h>

namespace tare::models {

/// Returns a dataset for training a language model on plain text. It reads all of `lines` at once, puts a
/// line break after each line, tokenizes the whole text, and cuts the tokens into samples of `length` tokens.
/// The target at each position is the next token. The dataset supports access by index.
///
/// The last sample overlaps the sample before it, so that no text is left out. A text with too few tokens for
/// a full sample gives a single shorter sample.
TARE_API data::Dataset token_blocks(const data::Dataset& lines, const Tokenizer& tokenizer,
                                    std::int64_t length);

/// The target that marks a token as excluded from the loss. Train with
/// `nn::CrossEntropy({.ignore_class = models::ignored_label})`.
inline constexpr std::int64_t ignored_label = -100;

/// Options for chats().
struct ChatsOptions {
  std::optional<ChatFormat> format = {};  ///< Defaults to `chat_format(tokenizer)`.
  /// Truncates each chat to this many tokens. A chat is dropped if none of the assistant's tokens remain. A
  /// warning in the log counts the truncated and the dropped chats.
  std::optional<std::int64_t> max_length = {};
  std::string encoding = {};  ///< The text encoding of the files, as in data::TextOptions.
};

/// Returns a dataset for fine-tuning on conversations. It reads all of the JSON Lines files at once. Each
/// line has the form `{"messages": [{"role": "user", "content": "Hi"}, ...]}` and becomes one sample. The
/// samples differ in length, so batch them with `padded_batch()`. The dataset supports access by index.
///
/// The target at each position is the next token if the assistant wrote that token, and otherwise
/// ignored_label. The loss therefore covers the content of the assistant's turns and the token that ends each
/// turn.
///
/// Throws a FileError that names the line if a chat has no message from the assistant, or if a message has
/// `tool_calls` or a `weight` other than 1.
TARE_API data::Dataset chats(const data::Files& files, const Tokenizer& tokenizer,
                             const ChatsOptions& options = {});

/// Returns a dataset in which each sample's text is replaced by its token ids. Each sample must have one text
/// as its only input, and must not be batched yet. Targets and sample weights are unchanged.
TARE_API data::Dataset tokenized(const data::Dataset& texts, const Tokenizer& tokenizer,
                                 const EncodeOptions& options = {});

}  // namespace tare::models
