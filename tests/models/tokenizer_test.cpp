// The expected ids and texts are from transformers, by way of tools/fixtures/tokenizer_cases.py.
#include <tare/models/tokenizer.h>

#include <nlohmann/json.hpp>

#include <filesystem>
#include <future>

#include "models/tokenizer_cases.h"
#include "support/expect.h"
#include "support/files.h"

namespace tare::test {
namespace {

using models::Ids;
using models::Tokenizer;
using nlohmann::json;

const json& tokenizer_input(const std::string& name) {
  static const json inputs = json::parse(tokenizer_inputs);
  return inputs.at(name);
}

std::string hard_text(std::size_t index) { return tokenizer_input("texts").at(index); }

std::vector<std::string> case_names() {
  std::vector<std::string> names;
  for (const char* text : tokenizer_cases) names.push_back(json::parse(text)["name"]);
  return names;
}

/// Writes the files of a test case into a folder.
class Published {
 public:
  explicit Published(const std::string& name, const std::string& newline = "\n") {
    for (const char* text : tokenizer_cases) {
      if (json one = json::parse(text); one["name"] == name) case_ = std::move(one);
    }
    for (const auto& [file, content] : case_.at("files").items()) folder.write(file, content.dump());
    json definition = tokenizer_input(case_["base"]);
    definition.merge_patch(case_["patch"]);
    if (case_["is_legacy"]) {
      write_legacy_files(definition["model"], newline);
    } else {
      folder.write("tokenizer.json", definition.dump());
    }
  }

  const json& expected(const std::string& what) const { return case_.at(what); }
  Ids expected_ids(std::size_t text) const { return expected("ids").at(text); }
  Tokenizer load() const { return Tokenizer(folder.path()); }

  Tokenizer load_with(const std::string& patch, const std::string& file = "tokenizer.json") const {
    json content = json::parse(folder.read(file));
    content.merge_patch(json::parse(patch));
    folder.write(file, content.dump());
    return load();
  }

  Folder folder;

 private:
  void write_legacy_files(const json& model, const std::string& newline) const {
    std::string lines;
    if (model["type"] == "BPE") {
      for (const json& merge : model["merges"]) {
        lines += merge[0].get<std::string>() + " " + merge[1].get<std::string>() + newline;
      }
      folder.write("merges.txt", "#version: 0.2" + newline + lines);
      folder.write("vocab.json", model["vocab"].dump());
    } else {
      std::vector<std::string> tokens(model["vocab"].size());
      for (const auto& [token, id] : model["vocab"].items()) tokens.at(id) = token;
      for (const std::string& token : tokens) lines += token + newline;
      folder.write("vocab.txt", lines);
    }
  }

  json case_;
};

std::string repeated(const std::string& text, std::size_t count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

std::string streamed(const Tokenizer& tokenizer, const Ids& ids) {
  models::TextStream stream(tokenizer);
  std::string text;
  for (const std::int64_t id : ids) text += stream.add(id);
  return text + stream.finish();
}

class TokenizerCase : public testing::TestWithParam<std::string> {
 protected:
  const Published model{GetParam()};
  const Tokenizer tokenizer = model.load();
};

INSTANTIATE_TEST_SUITE_P(Transformers, TokenizerCase, testing::ValuesIn(case_names()),
                         [](const auto& one) { return one.param; });

TEST_P(TokenizerCase, EncodesAndDecodesAlike) {
  for (std::size_t i = 0; i < tokenizer_input("texts").size(); ++i) {
    SCOPED_TRACE(hard_text(i));
    EXPECT_EQ(tokenizer.encode(hard_text(i)), model.expected_ids(i));
    EXPECT_EQ(tokenizer.decode(model.expected_ids(i)), model.expected("decoded")[i].get<std::string>());
    EXPECT_EQ(streamed(tokenizer, model.expected_ids(i)), model.expected("decoded")[i].get<std::string>());
  }
}

TEST_P(TokenizerCase, TreatsSpecialTokensAlike) {
  const std::size_t last = tokenizer_input("texts").size() - 1;
  EXPECT_EQ(tokenizer.encode(hard_text(last), {.add_special_tokens = false, .split_special_tokens = true}),
            model.expected("plain").get<Ids>());
  EXPECT_EQ(tokenizer.decode(model.expected_ids(last), {.skip_special_tokens = true}),
            model.expected("without_special").get<std::string>());
  const auto as_json = [](std::optional<std::int64_t> id) { return id ? json(*id) : json(); };
  const auto [bos, eos, pad] = tokenizer.special_tokens();
  EXPECT_EQ(json({as_json(bos), as_json(eos), as_json(pad)}), model.expected("special"));
  EXPECT_EQ(tokenizer.size(), model.expected("size").get<std::int64_t>());
}

TEST_P(TokenizerCase, TruncatesAndPairsAlike) {
  const std::string first = tokenizer_input("pair")[0], second = tokenizer_input("pair")[1];
  EXPECT_EQ(tokenizer.encode(first, {.max_length = 4}), model.expected("truncated").get<Ids>());
  const auto [ids, type_ids] = tokenizer.encode_pair(first, second, {.max_length = 7});
  EXPECT_EQ(json({ids, type_ids}), model.expected("pair"));
}

TEST(Tokenizer, ReadsMergesAsStringsAndModelsWithoutAType) {
  const Published model("Bpe");
  json patch = {{"model", {{"type", nullptr}}}};
  for (const json& merge : tokenizer_input("bpe")["model"]["merges"]) {
    patch["model"]["merges"].push_back(merge[0].get<std::string>() + " " + merge[1].get<std::string>());
  }
  EXPECT_EQ(model.load_with(patch.dump()).encode(hard_text(1)), model.expected_ids(1));
}

TEST(Tokenizer, ReadsLinesThatEndInCrLf) {
  for (const char* name : {"LegacyBert", "LegacyGpt2"}) {
    const Published model(name, "\r\n");
    EXPECT_EQ(model.load().encode(hard_text(1)), model.expected_ids(1));
  }
}

TEST(Tokenizer, IgnoresTheTruncationAndPaddingOfItsFile) {
  const Published model("WordPiece");
  const Tokenizer tokenizer = model.load_with(
      R"({"truncation": {"max_length": 3}, "padding": {"strategy": {"Fixed": 128}, "pad_token": "[PAD]"}})");
  EXPECT_EQ(tokenizer.encode(hard_text(1)), model.expected_ids(1));
  EXPECT_EQ(tokenizer.special_tokens().pad, 0);
}

TEST(Tokenizer, LooksUpTokensAndIds) {
  const Tokenizer tokenizer = Published("WordPiece").load();
  EXPECT_EQ(tokenizer.id_of("##ts"), 8);
  EXPECT_EQ(tokenizer.token_of(8), "##ts");
  EXPECT_EQ(tokenizer.id_of("dog"), std::nullopt);
  EXPECT_EQ(tokenizer.token_of(tokenizer.size()), "");
  EXPECT_EQ(tokenizer.decode(Ids{-1, 7, std::int64_t{1} << 32, 8}), "cats");
}

TEST(Tokenizer, StreamsWholeCharacters) {
  const Tokenizer tokenizer = Published("Bpe").load();
  const Ids euro = tokenizer.encode("€");
  ASSERT_EQ(euro.size(), 3);
  models::TextStream stream(tokenizer);
  EXPECT_EQ(stream.add(euro[0]), "");
  EXPECT_EQ(stream.add(euro[1]), "");
  EXPECT_EQ(stream.add(euro[2]), "€");
  EXPECT_EQ(stream.add(euro[2]), "\uFFFD");
  EXPECT_EQ(stream.add(euro[0]), "");
  EXPECT_EQ(stream.add(euro[1]), "");
  EXPECT_EQ(stream.finish(), "\uFFFD");
}

// These inputs are so long that a quadratic algorithm would time out.
TEST(Tokenizer, TakesLongRuns) {
  for (const char* name : {"Bpe", "Llama3", "Digits", "AddedTokens"}) {
    const Tokenizer tokenizer = Published(name).load();
    for (const char* unit : {"a", " ", "7", "\n ", "<mas", "\u0307\u0323"}) {
      const std::string text = repeated(unit, 100'000);
      EXPECT_TRUE(tokenizer.decode(tokenizer.encode(text)) == text) << name << " on " << unit;
    }
  }
  const Tokenizer nfd = Published("NFD").load();
  EXPECT_TRUE(nfd.decode(nfd.encode(repeated("\u0307\u0323", 100'000))) ==
              repeated("\u0323", 100'000) + repeated("\u0307", 100'000));
  EXPECT_EQ(Published("WordPiece").load().encode(repeated("a", 1'000'000)), (Ids{2, 1, 3}));
}

TEST(Tokenizer, MatchesALongRepeatOfAGroup) {
  const Tokenizer tokenizer = Published("Bpe").load_with(
      R"({"normalizer": {"type": "Replace", "pattern": {"Regex": "(?:ab|c)+"}, "content": "x"}})");
  EXPECT_EQ(tokenizer.decode(tokenizer.encode(repeated("abc", 20'000))), "x");
}

TEST(Tokenizer, ServesThreadsAtOnce) {
  const Published model("Llama3");
  const auto encode = [tokenizer = model.load()] { return tokenizer.encode(repeated(hard_text(2), 200)); };
  std::future<Ids> results[] = {std::async(std::launch::async, encode),
                                std::async(std::launch::async, encode)};
  const Ids here = encode();
  for (std::future<Ids>& result : results) EXPECT_EQ(result.get(), here);
}

TEST(Tokenizer, RefusesBadArguments) {
  const Tokenizer tokenizer = Published("WordPiece").load();
  for (const char* text : {"ab\xFF", "ab\xC3", "ab\xC0\x80", "ab\xED\xA0\x80", "ab\xF4\x90\x80\x80"}) {
    EXPECT_ERROR(tokenizer.encode(text), ValueError, "UTF-8", "byte 2");
  }
  EXPECT_ERROR(tokenizer.encode("a", {.max_length = 1}), ValueError, "max_length is 1", "at least 2");
  EXPECT_ERROR(tokenizer.encode_pair("a", "b", {.max_length = 2}), ValueError, "at least 3");
}

TEST(Tokenizer, RefusesWhatItLacksByName) {
  const std::pair<const char*, const char*> patches[] = {
      {R"({"model": {"type": "Unigram", "vocab": [["a", -1.5]]}})", "Unigram"},
      {R"({"model": {"type": null, "merges": null}})", "WordLevel"},
      {R"({"model": {"byte_fallback": true}})", "byte_fallback"},
      {R"({"model": {"dropout": 0.1}})", "dropout"},
      {R"({"model": {"end_of_word_suffix": "</w>"}})", "end_of_word_suffix"},
      {R"({"normalizer": {"type": "Sequence", "normalizers": [{"type": "Precompiled"}]}})", "Precompiled"},
      {R"({"pre_tokenizer": {"type": "Metaspace"}})", "Metaspace"},
      {R"({"pre_tokenizer": null})", "BPE without"},
      {R"({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "a\\hb"}}})", "support \\h in"},
      {R"({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "[a&&b]"}}})", "support && in"},
      {R"({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "(a"}}})", "the pattern (a"},
      {R"({"pre_tokenizer": {"type": "Split", "pattern": {"String": "a"}, "behavior": "Odd"}})", "Odd"},
      {R"({"post_processor": {"type": "Novel"}})", "post-processor Novel"},
      {R"({"decoder": {"type": "CTC"}})", "decoder CTC"},
  };
  for (const auto& one : patches) {
    EXPECT_ERROR(Published("Bpe").load_with(one.first), ValueError, "tokenizer.json", one.second);
  }
  EXPECT_ERROR(Published("LegacyBert")
                   .load_with(R"({"tokenizer_class": "BertJapaneseTokenizer"})", "tokenizer_config.json"),
               ValueError, "BertJapaneseTokenizer");
}

TEST(Tokenizer, RefusesWrongValues) {
  const std::pair<const char*, const char*> patches[] = {
      {R"({"model": null})", "model.vocab is missing"},
      {R"({"model": 3})", "model must be an object"},
      {R"({"model": {"vocab": {"a": -1}}})", "the id of \"a\""},
      {R"({"model": {"vocab": {"a": 4000000000}}})", "the id of \"a\""},
      {R"({"model": {"merges": ["a b c"]}})", "two tokens"},
      {R"({"model": {"merges": [["a"]]}})", "two tokens"},
      {R"({"model": {"merges": [["a", "zebra"]]}})", "\"zebra\""},
      {R"({"model": {"fuse_unk": "yes"}})", "model.fuse_unk must be true or false"},
      {R"({"added_tokens": [{"id": 1e30, "content": "x"}]})", "added_tokens[0].id"},
      {R"({"added_tokens": [{"id": 1, "content": 5}]})", "added_tokens[0].content"},
      {R"({"post_processor": {"type": "BertProcessing", "cls": [], "sep": []}})", "a token and its id"},
      {R"({"post_processor": {"type": "TemplateProcessing", "single": [{"Sequence": {"id": "B"}}]}})",
       "names no text"},
  };
  for (const auto& one : patches) {
    EXPECT_ERROR(Published("Bpe").load_with(one.first), FileError, "tokenizer.json", one.second);
  }
  EXPECT_ERROR(Published("Bpe").load_with(R"({"eos_token": 7})", "tokenizer_config.json"), FileError,
               "tokenizer_config.json", "eos_token");
}

TEST(Tokenizer, RefusesDamagedFiles) {
  const auto load_with = [](const std::string& name, const std::string& file, const std::string& content) {
    const Published model(name);
    model.folder.write(file, content);
    model.load();
  };
  EXPECT_ERROR(load_with("Bpe", "tokenizer.json", R"({"model": )"), FileError, "tokenizer.json", "malformed");
  EXPECT_ERROR(load_with("Bpe", "tokenizer.json", repeated("[", 100'000)), FileError, "too deeply");
  EXPECT_ERROR(load_with("Bpe", "tokenizer_config.json", "[]"), FileError, "tokenizer_config.json");
  EXPECT_ERROR(load_with("LegacyGpt2", "merges.txt", "a a\nb\n"), FileError, "merges.txt", "line 2");
  EXPECT_ERROR(load_with("LegacyBert", "vocab.txt", "a\n\xFF"), FileError, "vocab.txt", "UTF-8");
  EXPECT_ERROR(load_with("LegacyBert", "vocab.txt", "a\n"), FileError, "vocab.txt", "[UNK]");
  EXPECT_ERROR(Tokenizer(Folder().path()), FileError, "no tokenizer.json");
}

TEST(Tokenizer, FindsTheChatTemplate) {
  const Published model("Bpe");
  const auto template_with = [&](const std::string& patch) {
    return model.load_with(patch, "tokenizer_config.json").chat_template();
  };
  EXPECT_EQ(template_with("{}"), "");
  EXPECT_EQ(template_with(R"({"chat_template": "one"})"), "one");
  EXPECT_EQ(template_with(R"({"chat_template": [{"name": "tools", "template": "two"},
                                                {"name": "default", "template": "three"}]})"),
            "three");
  model.folder.write("chat_template.jinja", "four");
  EXPECT_EQ(template_with("{}"), "four");
}

TEST(Tokenizer, SavesOverAnotherTokenizer) {
  const Published model("LegacyRoberta"), other("WordPiece");
  other.folder.write("chat_template.jinja", "stale");
  other.folder.write("added_tokens.json", R"({"cats": 500})");
  model.load().save(other.folder.path());
  EXPECT_EQ(other.load().encode(hard_text(1)), model.expected_ids(1));
  EXPECT_EQ(other.load().chat_template(), "");
  EXPECT_FALSE(std::filesystem::exists(other.folder.path() + "/config.json"));
}

TEST(Tokenizer, SavesIntoItsOwnFolder) {
  const Published model("WordPiece");
  const std::string before = model.folder.read("tokenizer.json");
  model.folder.write("vocab.txt", "kept");
  model.load().save(model.folder.path());
  EXPECT_EQ(model.folder.read("tokenizer.json"), before);
  EXPECT_EQ(model.folder.read("vocab.txt"), "kept");
}

}  // namespace
}  // namespace tare::test
