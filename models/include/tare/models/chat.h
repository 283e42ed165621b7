// Conversations, as the tokens that a chat model expects.
//
//   const models::Ids prompt = models::chat_prompt(tokenizer, {{"user", "Why is the sky blue?"}});
//
// A message's content is always plain text: "<|im_end|>" within it does not end the turn.
#pragma once

#include <tare/models/tokenizer.h>

namespace tare::models {

struct Message {
  std::string role;  ///< Such as "system", "user" or "assistant".
  std::string content;
};

/// How a conversation is written. The defaults are ChatML.
struct ChatFormat {
  std::string start = {};                       ///< Before the first message.
  std::string header = "<|im_start|>{role}\n";  ///< Before each message's content.
  std::string end_of_turn = "<|im_end|>";       ///< After it. The model learns to write this.
  std::string separator = "\n";                 ///< After that.
  std::string default_system = {};  ///< The system message of a conversation that starts without one.
};

/// That of the tokenizer's template. No template, or one that is not ChatML, is a ValueError.
TARE_API ChatFormat chat_format(const Tokenizer& tokenizer);

struct EncodedChat {
  Ids ids = {};
  std::vector<bool> is_assistant =
      {};  ///< For each id: whether it is in the assistant's content or ends that.
};

/// Without a format, these take chat_format().
TARE_API EncodedChat encode_chat(const Tokenizer& tokenizer, const std::vector<Message>& messages,
                                 const std::optional<ChatFormat>& format = {});
/// The messages, and then the header of the assistant's reply.
TARE_API Ids chat_prompt(const Tokenizer& tokenizer, const std::vector<Message>& messages,
                         const std::optional<ChatFormat>& format = {});

}  // namespace tare::models
