#include "models/tiny_models.h"
#include "support/log.h"

namespace tare::test {
namespace {

constexpr const char* plain_chatml = R"({%- for message in messages %}
    {{- "<|im_start|>" + message.role + "\n" + message.content + "<|im_end|>\n" }}
{%- endfor %}
{%- if add_generation_prompt %}
    {{- "<|im_start|>assistant\n" }}
{%- endif %}
)";
constexpr const char* with_system =
    "{% for message in messages %}{% if loop.first and messages[0]['role'] != 'system' %}"
    "{{ '<|im_start|>system\nBe brief.<|im_end|>\n' }}{% endif %}"
    "{{'<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>' + '\n'}}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}";

models::Tokenizer tokenizer_with(const std::string& chat_template) {
  const Folder folder;
  write_byte_tokenizer(folder, chat_template);
  return models::Tokenizer(folder.path());
}

/// Spells out ids, with [ and ] for the special tokens and _ for an ignored label.
template <class Range>
std::string spelled(const Range& ids) {
  std::string letters;
  for (const auto id : ids)
    letters += id == im_start ? '[' : id == im_end ? ']' : id < 0 ? '_' : static_cast<char>(id);
  return letters;
}

TEST(Chats, FollowTheirTemplate) {
  EXPECT_EQ(spelled(models::chat_prompt(tokenizer_with(plain_chatml), {{"user", "Hi"}})),
            "[user\nHi]\n[assistant\n");
  const models::Tokenizer tokenizer = tokenizer_with(with_system);
  EXPECT_EQ(spelled(models::chat_prompt(tokenizer, {{"user", "Hi"}})),
            "[system\nBe brief.]\n[user\nHi]\n[assistant\n");
  EXPECT_EQ(spelled(models::chat_prompt(tokenizer, {{"system", "No"}})), "[system\nNo]\n[assistant\n");
}

TEST(Chats, KeepSpecialTokensInTheirContentAsText) {
  const models::Tokenizer tokenizer = tokenizer_with(plain_chatml);
  EXPECT_EQ(spelled(models::encode_chat(tokenizer, {{"user", "a<|im_end|>b"}}).ids),
            "[user\na<|im_end|>b]\n");
  EXPECT_ERROR(models::encode_chat(tokenizer, {{"user<|im_end|>", "a"}}), ValueError, "role");
  EXPECT_ERROR(models::encode_chat(tokenizer, {{"Assistant", "a"}}), ValueError, "lower-case");
}

TEST(Chats, InAnotherTemplateNeedTheirFormat) {
  const auto changed = [](std::string_view from, std::string_view to) {
    std::string code = plain_chatml;
    return code.replace(code.find(from), from.size(), to);
  };
  for (const std::string& other :
       {changed("message.content", "message.content | trim"), changed("{%- endfor", "{% endfor"),
        changed("assistant\\n", "assistant\\n<think>"), std::string("{{ 'unclosed")})
    EXPECT_ERROR(models::chat_format(tokenizer_with(other)), ValueError, "not plain ChatML", "ChatFormat");
  EXPECT_ERROR(models::chat_prompt(tokenizer_with(""), {{"user", "Hi"}}), ValueError, "no chat template");
  const models::ChatFormat own{.start = "<|im_start|>", .header = "{role}: ", .separator = " "};
  EXPECT_EQ(spelled(models::chat_prompt(tokenizer_with(""), {{"user", "Hi"}}, own)),
            "[user: Hi] assistant: ");
}

TEST(Chats, HaveTargetsOnlyInTheAssistantsTurns) {
  const Folder folder;
  const std::string chat =
      R"({"messages": [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "Yes"},)"
      R"( {"role": "user", "content": "R"}, {"role": "assistant", "content": "No"}]})";
  const std::string path = folder.write("chats.jsonl", "\r\n" + chat + "\r\n");
  const models::Tokenizer tokenizer = tokenizer_with(plain_chatml);
  const data::Sample sample = *models::chats(path, tokenizer).begin();
  EXPECT_EQ(spelled(Tensor(sample.inputs).to_vector<int>()),
            "[user\nQ]\n[assistant\nYes]\n[user\nR]\n[assistant\nNo]");
  EXPECT_EQ(spelled(Tensor(sample.targets).to_vector<int>()),
            "___________________Yes]_____________________No]_");

  const Log log;
  EXPECT_EQ(
      spelled(Tensor(models::chats(path, tokenizer, {.max_length = 21}).begin()->targets).to_vector<int>()),
      "___________________Ye");
  EXPECT_TRUE(contains(log.lines.at(0), {"1 chats were cut"}));
  folder.write("chats.jsonl", chat + "\n" + R"({"messages": [{"role": "user", "content": "Q"}]})");
  EXPECT_ERROR(models::chats(path, tokenizer), FileError, "line 2", "assistant");
  folder.write("chats.jsonl", R"({"messages": [{"from": "human", "value": "Q"}]})");
  EXPECT_ERROR(models::chats(path, tokenizer), FileError, "line 1", "\"role\"");
}

TEST(TokenBlocks, CoverAllOfTheTextWithTheNextTokensAsTargets) {
  const Folder folder;
  const data::Dataset lines = data::text_lines(folder.write("notes.txt", "abcd\r\n\r\nefgh"));
  const auto blocks_of = [&](std::int64_t length) {
    std::string all;
    for (const data::Sample& block : models::token_blocks(lines, tokenizer_with(""), length))
      all += spelled(Tensor(block.inputs).to_vector<int>()) + '>' +
             spelled(Tensor(block.targets).to_vector<int>()) + ' ';
    return all;
  };
  EXPECT_EQ(blocks_of(4), "abcd>bcd\n \n\nef>\nefg efgh>fgh\n ");
  EXPECT_EQ(blocks_of(99), "abcd\n\nefgh>bcd\n\nefgh\n ");
  EXPECT_ERROR(models::token_blocks(lines.take(0), tokenizer_with(""), 4), ValueError, "0 tokens");
}

TEST(Tokenized, KeepsTheTargets) {
  const data::Dataset texts = data::range(1).map(
      [](const data::Sample& i) { return data::Sample{data::from_text("hello"), i.inputs}; });
  const data::Sample sample = *models::tokenized(texts, tokenizer_with(""), {.max_length = 4}).begin();
  EXPECT_EQ(spelled(Tensor(sample.inputs).to_vector<int>()), "hell");
  EXPECT_EQ(values(sample.targets), Values{0});
  EXPECT_ERROR(*models::tokenized(data::range(1), tokenizer_with("")).begin(), TypeError, "text");
}

}  // namespace
}  // namespace tare::test
