#include "support/expect.h"
#include "support/files.h"

namespace tare::test {
namespace {

struct JsonLines : testing::Test {
  std::vector<data::Sample> lines(const std::string& content,
                                  const data::JsonLinesOptions& options = {}) const {
    std::vector<data::Sample> all;
    for (const data::Sample& line : data::json_lines(folder.write("file", content), options))
      all.push_back(line);
    return all;
  }

  Folder folder;
};

TEST_F(JsonLines, KeysBecomeFields) {
  const std::string content =
      "\xEF\xBB\xBF{\"text\": \"caf\\u00e9\\n\", \"label\": 1, \"meta\": {\"score\": 2, \"ok\": "
      "true}}\r\n\r\n"
      "{\"label\": 0, \"meta\": {\"ok\": false, \"score\": 0.5}, \"text\": \"\"}";
  for (const std::string& file : {content, gzipped(content)}) {
    const auto all = lines(file, {.targets = {"label"}});
    ASSERT_EQ(all.size(), 2);
    EXPECT_EQ(to_string(all[0].inputs), "{meta.ok: bool [], meta.score: float32 [], text: uint8 [6]}");
    EXPECT_EQ(data::to_text(all[0].inputs["text"]), "café\n");
    EXPECT_EQ(values(all[1].inputs["meta.score"]), Values{0.5});
    EXPECT_EQ(all[0].targets["label"].dtype(), int64);
  }
}

TEST_F(JsonLines, ListsBecomeAxesOrStayJson) {
  const auto all = lines(R"({"box": [[1, 2], [3, 4.5]], "ids": [], "tags": ["a"]})"
                         "\n"
                         R"({"box": [[0, 0]], "ids": [9007199254740993], "tags": []})");
  EXPECT_EQ(all[0].inputs["box"].shape(), (Shape{2, 2}));
  EXPECT_EQ(values(all[0].inputs["box"]), (Values{1, 2, 3, 4.5}));
  EXPECT_EQ(all[1].inputs["ids"].item<std::int64_t>(), 9007199254740993);
  EXPECT_EQ(data::to_text(all[0].inputs["tags"]), R"(["a"])");
}

TEST_F(JsonLines, AMissingValueNeedsADefault) {
  const std::string content = "{\"a\": 1, \"b\": 2}\n{\"a\": null}\n";
  EXPECT_ERROR(lines(content), FileError, "line 2", "'a' is missing", "`defaults`");
  EXPECT_EQ(values(lines(content, {.inputs = {"a"}, .defaults = {{"a", full({}, -1)}}})[1].inputs["a"]),
            Values{-1});
}

TEST_F(JsonLines, WhatDoesNotFitIsNamed) {
  EXPECT_ERROR(lines("[{\"a\": 1}]\n"), FileError, "line 1", "lines=True");
  EXPECT_ERROR(lines("{\"a\": 1}\n{\"a\": \n"), FileError, "line 2", "not one JSON object");
  EXPECT_ERROR(lines("{\"a\": 1}\n{\"a\": \"x\"}\n"), FileError, "line 2", "text in one line");
  EXPECT_ERROR(lines("{\"a\": [[1], [2, 3]]}\n"), FileError, "differ in length");
  EXPECT_ERROR(lines("{\"a\": 0.5}\n{\"a\": 16777217}\n"), FileError, "16777217", "float64");
  EXPECT_ERROR(lines("{\"a\": 1}\n", {.targets = {"b"}}), FileError, "no line has the key 'b'");
  EXPECT_ERROR(lines("{\"a\": " + std::string(100000, '[')), FileError, "nests more than 64");
}

}  // namespace
}  // namespace tare::test
