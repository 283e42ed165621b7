// Encodes conversations, and keeps their content from being read as special tokens.
#include <tare/models/chat.h>

#include <algorithm>

#include "basics/errors.h"

namespace tare::models {
namespace {

constexpr EncodeOptions as_markup{.add_special_tokens = false};
constexpr EncodeOptions as_plain_text{.add_special_tokens = false, .split_special_tokens = true};

class Transcript {
 public:
  Transcript(const Tokenizer& tokenizer, const std::optional<ChatFormat>& format)
      : tokenizer_(tokenizer), format_(format ? *format : chat_format(tokenizer)) {
    if (format_.header.find(role_mark) == std::string::npos)
      refuse<ValueError>("the chat format's header must contain {}", role_mark);
  }

  void add(const std::vector<Message>& messages) {
    if (messages.empty()) refuse<ValueError>("the chat has no messages");
    append(format_.start, false);
    if (!format_.default_system.empty() && messages[0].role != "system")
      add_turn({"system", format_.default_system});
    for (const Message& message : messages) add_turn(message);
  }

  void open_reply() { append(header_for("assistant"), false); }

  EncodedChat chat;

 private:
  static constexpr std::string_view role_mark = "{role}";

  bool is_plain(const std::string& text) const {
    return tokenizer_.encode(text, as_markup) == tokenizer_.encode(text, as_plain_text);
  }

  std::string header_for(const std::string& role) const {
    const auto is_odd = [](char c) { return c == '\n' || (c >= 'A' && c <= 'Z'); };
    if (role.empty() || std::ranges::any_of(role, is_odd) || !is_plain(role))
      refuse<ValueError>("got the role '{}', expected a lower-case word such as system, user or assistant",
                         role);
    return std::string(format_.header).replace(format_.header.find(role_mark), role_mark.size(), role);
  }

  void add_turn(const Message& message) {
    const std::string header = header_for(message.role);
    const bool is_assistant = message.role == "assistant";
    if (is_plain(message.content)) {
      // Encode the turn as one text, because a token may span the end of the header and the start of the
      // content.
      const Ids alone = tokenizer_.encode(header, as_markup);
      const Ids turn = tokenizer_.encode(header + message.content + format_.end_of_turn, as_markup);
      const auto content = std::ranges::mismatch(turn, alone).in1;
      append(Ids(turn.begin(), content), false);
      append(Ids(content, turn.end()), is_assistant);
    } else {
      append(header, false);
      append(tokenizer_.encode(message.content, as_plain_text), is_assistant);
      append(format_.end_of_turn, is_assistant);
    }
    append(format_.separator, false);
  }

  void append(const std::string& markup, bool is_assistant) {
    append(tokenizer_.encode(markup, as_markup), is_assistant);
  }

  void append(const Ids& ids, bool is_assistant) {
    chat.ids.insert(chat.ids.end(), ids.begin(), ids.end());
    chat.is_assistant.resize(chat.ids.size(), is_assistant);
  }

  const Tokenizer& tokenizer_;
  ChatFormat format_;
};

}  // namespace

EncodedChat encode_chat(const Tokenizer& tokenizer, const std::vector<Message>& messages,
                        const std::optional<ChatFormat>& format) {
  Transcript transcript(tokenizer, format);
  transcript.add(messages);
  return transcript.chat;
}

Ids chat_prompt(const Tokenizer& tokenizer, const std::vector<Message>& messages,
                const std::optional<ChatFormat>& format) {
  Transcript transcript(tokenizer, format);
  transcript.add(messages);
  transcript.open_reply();
  return transcript.chat.ids;
}

}  // namespace tare::models
