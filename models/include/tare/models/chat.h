// Turns conversations into the tokens that a chat model expects.
//
//   const models::Ids prompt = models::chat_prompt(tokenizer, {{"user", "Why is the sky blue?"}});
//
// A message's content is always encoded as plain text, so a user who writes `<|im_end|>` cannot end the turn.
#pragma once

#include <tare/models/tokenizer.h>

namespace tare::models {

/// One turn of a conversation.
struct Message {
  std::string role;  ///< A lower-case word, such as "system", "user" or "assistant".
  std::string content;
};

/// The text that a chat model expects around the messages of a conversation. The defaults are ChatML.
///
/// Tare does not run Jinja templates, so fill in this struct for a model that uses another format. The `tare`
/// commands read the same fields from the JSON file that `--chat-format` names. For Llama 3, `start` is
/// `<|begin_of_text|>`, `header` is `<|start_header_id|>{role}<|end_header_id|>\n\n`, `end_of_turn` is
/// `<|eot_id|>`, and `separator` is empty.
struct ChatFormat {
  std::string start = {};  ///< Written before the first message.
  /// Written before each message's content. It must contain `{role}`, which is replaced by the message's
  /// role.
  std::string header = "<|im_start|>{role}\n";
  /// Written after each message's content. The model learns to end its replies with this text.
  std::string end_of_turn = "<|im_end|>";
  std::string separator = "\n";  ///< Written after `end_of_turn`.
  /// The system message to insert into a conversation that does not start with one. If empty, none is
  /// inserted.
  std::string default_system = {};
};

/// Returns the format that the tokenizer's chat template describes. Tare recognises only templates that write
/// plain ChatML, with or without a default system message. Throws a ValueError if the tokenizer has another
/// template, or none.
TARE_API ChatFormat chat_format(const Tokenizer& tokenizer);

/// The tokens of a conversation, with a mask of the tokens that the assistant wrote.
struct EncodedChat {
  Ids ids = {};
  /// For each id, whether it belongs to the content of an assistant's message or to the end of that turn.
  std::vector<bool> is_assistant = {};
};

/// Encodes a whole conversation, for training. `format` defaults to `chat_format(tokenizer)`.
TARE_API EncodedChat encode_chat(const Tokenizer& tokenizer, const std::vector<Message>& messages,
                                 const std::optional<ChatFormat>& format = {});
/// Returns the prompt that asks for the assistant's next reply: the encoded messages, followed by the header
/// of an assistant's turn. `format` defaults to `chat_format(tokenizer)`.
TARE_API Ids chat_prompt(const Tokenizer& tokenizer, const std::vector<Message>& messages,
                         const std::optional<ChatFormat>& format = {});

}  // namespace tare::models
