// Training data for language models and classifiers.
//
//   auto blocks = models::token_blocks(data::text_lines("notes.txt"), tokenizer, 512).shuffle().batch(2);
//   auto chats = models::chats("chats.jsonl", tokenizer).shuffle().padded_batch(2, {.multiple_of = 64});
#pragma once

#include <tare/data/sources.h>
#include <tare/models/chat.h>

namespace tare::models {

/// Reads all of `lines` now, as one text with a line break after each, and cuts its tokens into indexed
/// samples of `length`. The targets are the next tokens. The last sample overlaps the one before it, so that
/// no text is left out, and a text that is too short for one gives a shorter one.
TARE_API data::Dataset token_blocks(const data::Dataset& lines, const Tokenizer& tokenizer,
                                    std::int64_t length);

/// The target of a token that has no loss. Train with `nn::CrossEntropy({.ignore_class = ignored_label})`.
inline constexpr std::int64_t ignored_label = -100;

struct ChatsOptions {
  std::optional<ChatFormat> format = {};  ///< If absent, chat_format().
  /// Longer chats lose their end, and are left out if that is all that the assistant says. The log counts
  /// both.
  std::optional<std::int64_t> max_length = {};
  std::string encoding = {};  ///< As in data::TextOptions.
};

/// Reads JSON Lines of {"messages": [{"role": "user", "content": "Hi"}, ...]} now, into indexed samples of
/// their own lengths. The targets are the next tokens in the assistant's turns, and else ignored_label.
TARE_API data::Dataset chats(const data::Files& files, const Tokenizer& tokenizer,
                             const ChatsOptions& options = {});

/// The same samples with the ids of their one input, which is text, in its place.
TARE_API data::Dataset tokenized(const data::Dataset& texts, const Tokenizer& tokenizer,
                                 const EncodeOptions& options = {});

}  // namespace tare::models
