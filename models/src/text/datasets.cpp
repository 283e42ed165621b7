// The datasets for fine-tuning: blocks of plain text, chats, and tokenized texts.
#include <tare/core/runtime.h>
#include <tare/data/text.h>
#include <tare/models/datasets.h>

#include "basics/config.h"

namespace tare::models {
namespace {

std::string text_of(std::string_view call, const data::Sample& sample) {
  const Tensor text = sample.inputs.size() == 1 ? Tensor(sample.inputs) : Tensor();
  if (!text.defined() || text.dtype() != uint8 || text.rank() != 1)
    refuse<TypeError>("{}: got the inputs {}, expected a single text; call it before batching", call,
                      to_string(sample.inputs));
  return data::to_text(text);
}

/// Tokenizes all the lines. The ids are stored in 32 bits, which halves the memory for a corpus.
std::vector<std::int32_t> tokens_of(const data::Dataset& lines, const Tokenizer& tokenizer) {
  constexpr std::size_t bytes_at_once = 1 << 20;
  std::vector<std::int32_t> tokens;
  std::string text;
  const auto flush = [&] {
    const Ids ids = tokenizer.encode(std::exchange(text, {}), {.add_special_tokens = tokens.empty()});
    tokens.insert(tokens.end(), ids.begin(), ids.end());
  };
  for (const data::Sample& line : lines) {
    text += text_of("token_blocks", line) + '\n';
    if (text.size() >= bytes_at_once) flush();
  }
  flush();
  return tokens;
}

std::vector<Message> messages_in(const std::string& line, const std::string& where) {
  const nlohmann::json json = parse_json(line, where + " (a whole chat must be on each line)");
  std::vector<Message> messages;
  try {
    for (const nlohmann::json& message : json.is_array() ? json : json.at("messages")) {
      messages.push_back({message.at("role"), message.at("content")});
      if (message.value("weight", 1.0) != 1)
        refuse<FileError>(
            "{}: Tare does not implement a message's weight; every assistant turn is trained on", where);
      if (!message.value("tool_calls", nlohmann::json()).empty())
        refuse<FileError>("{}: Tare does not implement tool_calls; write them into the content", where);
    }
  } catch (const nlohmann::json::exception&) {
    refuse<FileError>(R"({}: expected {{"messages": [{{"role": "user", "content": "..."}}, ...]}}, )"
                      "where role and content are strings",
                      where);
  }
  return messages;
}

EncodedChat chat_in(const std::string& line, const std::string& where, const Tokenizer& tokenizer,
                    const ChatFormat& format) try {
  EncodedChat chat = encode_chat(tokenizer, messages_in(line, where), format);
  if (std::ranges::count(chat.is_assistant, true) == 0)
    refuse<ValueError>("no message has the role \"assistant\", so there is nothing to learn");
  return chat;
} catch (const ValueError& error) {
  refuse<FileError>("{}: {}", where, error.what());
}

data::Sample sample_of(const EncodedChat& chat) {
  Ids targets(chat.ids.begin() + 1, chat.ids.end());
  for (std::size_t i = 0; i < targets.size(); ++i)
    targets[i] = chat.is_assistant[i + 1] ? targets[i] : ignored_label;
  return {Tensor::from(std::span(chat.ids).first(targets.size())), Tensor::from(targets)};
}

}  // namespace

data::Dataset token_blocks(const data::Dataset& lines, const Tokenizer& tokenizer, std::int64_t length) {
  if (length < 1) refuse<ValueError>("token_blocks: got a length of {}, expected at least 1", length);
  const auto tokens = std::make_shared<const std::vector<std::int32_t>>(tokens_of(lines, tokenizer));
  const std::int64_t inputs = std::ssize(*tokens) - 1;
  if (inputs < 1)
    refuse<ValueError>("token_blocks: the text has {} tokens, too few to learn from", tokens->size());
  length = std::min(length, inputs);
  return data::from_function((inputs + length - 1) / length, [=](std::int64_t i, data::Random& /*random*/) {
    const auto first = tokens->begin() + std::min(i * length, inputs - length);
    return data::Sample{Tensor::from(Ids(first, first + length)),
                        Tensor::from(Ids(first + 1, first + length + 1))};
  });
}

data::Dataset chats(const data::Files& files, const Tokenizer& tokenizer, const ChatsOptions& options) {
  if (options.max_length.value_or(1) < 1)
    refuse<ValueError>("chats: got a max_length of {}, expected at least 1", *options.max_length);
  const ChatFormat format = options.format ? *options.format : chat_format(tokenizer);
  const auto all = std::make_shared<std::vector<EncodedChat>>();
  std::int64_t cut = 0, dropped = 0;
  for (const std::string& path : files.paths()) {
    for (std::int64_t number = 0;
         const data::Sample& sample : data::text_lines(path, {.encoding = options.encoding})) {
      const std::string line = data::to_text(sample.inputs),
                        where = fmt::format("{}, line {}", path, ++number);
      if (line.find_first_not_of(" \t") == std::string::npos) continue;
      EncodedChat chat = chat_in(line, where, tokenizer, format);
      if (options.max_length && std::ssize(chat.ids) - 1 > *options.max_length) {
        chat.ids.resize(*options.max_length + 1);
        chat.is_assistant.resize(chat.ids.size());
        ++cut;
      }
      if (std::count(chat.is_assistant.begin() + 1, chat.is_assistant.end(), true) > 0) {
        all->push_back(std::move(chat));
      } else {
        ++dropped;
      }
    }
  }
  if (cut > 0) {
    write_log(
        LogLevel::warning,
        fmt::format("{} chats were cut to {} tokens, and {} of them were dropped because no reply remained",
                    cut, options.max_length.value_or(0), dropped));
  }
  if (all->empty())
    refuse<FileError>("{}: there is no chat to learn from",
                      files.paths().empty() ? "chats" : files.paths()[0]);
  return data::from_function(
      std::ssize(*all), [all](std::int64_t i, data::Random& /*random*/) { return sample_of((*all)[i]); });
}

data::Dataset tokenized(const data::Dataset& texts, const Tokenizer& tokenizer,
                        const EncodeOptions& options) {
  return texts.map([=](const data::Sample& sample) {
    return data::Sample{Tensor::from(tokenizer.encode(text_of("tokenized", sample), options)), sample.targets,
                        sample.weights};
  });
}

}  // namespace tare::models
