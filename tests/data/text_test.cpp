#include "support/expect.h"
#include "support/files.h"
#include "support/log.h"

namespace tare::test {
namespace {

using namespace std::string_literals;
using Texts = std::vector<std::string>;

std::string utf16(std::u16string_view text, bool big_endian = false) {
  std::string bytes;
  for (const char16_t unit : text) {
    for (const bool high : {big_endian, !big_endian}) bytes += static_cast<char>(high ? unit >> 8U : unit);
  }
  return bytes;
}

Texts texts(const data::Dataset& lines) {
  Texts all;
  for (const data::Sample& line : lines) all.push_back(data::to_text(line.inputs));
  return all;
}

struct Text : testing::Test {
  data::Dataset lines(const std::string& content, const data::TextOptions& options = {}) const {
    return data::text_lines(folder.write("file", content), options);
  }
  Texts read(const std::string& content, const data::TextOptions& options = {}) const {
    return texts(lines(content, options));
  }
  data::Embeddings vectors(const std::string& content, const data::VectorFileOptions& options = {}) const {
    return data::read_embeddings(folder.write("file", content), options);
  }

  Folder folder;
  Log log;
};

TEST_F(Text, LinesAreTheSameHoweverTheyWereSaved) {
  for (const std::string& content :
       {"café\n\n5 €\n"s, "café\r\n\r\n5 €"s, "café\r\r5 €\r"s, "\uFEFFcafé\n\r\n\uFEFF5 €\n"s,
        utf16(u"\uFEFFcafé\r\n\r\n5 €\r\n"), utf16(u"\uFEFFcafé\n\n5 €", true)}) {
    EXPECT_EQ(read(content), (Texts{"café", "", "5 €"}));
    EXPECT_EQ(read(gzipped(content), {.skip_blank = true}), (Texts{"café", "5 €"}));
  }
  EXPECT_EQ(read("\xFF\xFE\0\0\x00\xF6\x01\0"s), Texts{"😀"});
  EXPECT_EQ(read(""), Texts{});
  EXPECT_EQ(read("\uFEFF"), Texts{});
}

TEST_F(Text, CharactersAndLineEndsMayStraddleBlocks) {
  for (std::size_t size = 65526; size < 65540; ++size) {
    EXPECT_TRUE(read(std::string(size, 'a') + "😀\r\nb") == (Texts{std::string(size, 'a') + "😀", "b"}))
        << size;
    EXPECT_TRUE(read(utf16(u"\uFEFF" + std::u16string(size / 2, u'a') + u"😀\r\nb")) ==
                (Texts{std::string(size / 2, 'a') + "😀", "b"}))
        << size;
  }
}

TEST_F(Text, NoEncodingIsGuessed) {
  const std::string late = std::string(200000, '\n') + "\xA3\xF3\x64\xBC", wide = utf16(u"café\n5 €\n");
  EXPECT_ERROR(read(late), FileError, "line 200001", "`encoding`");
  EXPECT_EQ(read(late, {.encoding = "latin2", .skip_blank = true}), Texts{"Łódź"});
  EXPECT_EQ(read(late, {.encoding = "windows-1252", .skip_blank = true}), Texts{"£ód¼"});
  EXPECT_ERROR(read(wide), FileError, "UTF-16", "`encoding`");
  EXPECT_EQ(read(wide, {.encoding = "UTF-16LE"}), (Texts{"café", "5 €"}));
}

TEST_F(Text, OtherEncodingsMustBeNamed) {
  const std::string russian = "a\n\xF1\xEB\xEE\xE2\xEE\n", japanese = "\x83\x65\x83\x58\x83\x67";
  EXPECT_ERROR(read(russian), FileError, "file, line 2", "`encoding`");
  EXPECT_ERROR(read(japanese), FileError, "file, line 1", "`encoding`");
  EXPECT_EQ(read(russian, {.encoding = "cp1251"}), (Texts{"a", "слово"}));
  EXPECT_EQ(read(japanese, {.encoding = "Shift_JIS"}), Texts{"テスト"});
  EXPECT_EQ(read("\xE9", {.encoding = "latin-1"}), Texts{"é"});
  EXPECT_EQ(read("\uFEFFé", {.encoding = "latin-1"}), Texts{"é"});
  EXPECT_ERROR(read("\xE9", {.encoding = "utf8"}), FileError, "line 1", "not valid UTF-8");
  EXPECT_ERROR(read("a", {.encoding = "runes"}), ValueError, "'runes'");
}

TEST_F(Text, InvalidUtf8IsRefused) {
  for (const char* bad : {"\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE0\x80\x80", "\xE2\x82"}) {
    EXPECT_ERROR(read("é\n"s + bad), FileError, "line 2");
  }
}

TEST_F(Text, BadLinesCanBeSkipped) {
  const data::Dataset good =
      lines("é\n\xE9\nb\0\n"s + std::string(200000, 'x') + "\nc", {.max_line = 1_KiB}).skip_errors();
  EXPECT_EQ(texts(good), (Texts{"é", "c"}));
  EXPECT_EQ(good.skipped(), 3);
  EXPECT_EQ(texts(lines("\xFF\xFE\x00\xD8"s + utf16(u"\nb\nc") + "x").skip_errors()), Texts{"b"});
  EXPECT_ERROR(read("ab\nabc\n", {.max_line = 2_B}), FileError, "line 2", "3 B");
  EXPECT_ERROR(read("a\nb\0\n"s), FileError, "line 2", "NUL");
}

TEST_F(Text, OtherFilesAreRefused) {
  for (const char* workbook :
       {"PK\3\4....xl/workbook.xml", "PK\3\4mimetypeapplication/vnd.oasis.opendocument.spreadsheet",
        "\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1"}) {
    EXPECT_ERROR(read(workbook), FileError, "workbook", "CSV");
  }
  EXPECT_ERROR(read("PK\3\4a.txt"), FileError, "ZIP archive");
  EXPECT_ERROR(read("\x89PNG\r\n\x1A\n\0\0\0\rIHDR\0\0\0\1"s), FileError, "binary");
  const std::string whole = gzipped(std::string(300000, 'a'));
  EXPECT_ERROR(read(whole.substr(0, whole.size() / 2)), FileError, "truncated");
  EXPECT_EQ(texts(lines(whole.substr(0, whole.size() / 2)).skip_errors()), Texts{});
}

TEST_F(Text, SplitsWords) {
  EXPECT_EQ(data::split_words(" One,\ttwo\u00A0Three\n"), (Texts{"One,", "two", "Three"}));
  EXPECT_EQ(data::split_words("«ÉTÉ» Don't 'Да'... \xFFX", {.lowercase = true, .split_punctuation = true}),
            (Texts{"«", "été", "»", "don't", "'", "да", "'", ".", ".", ".", "\xFFx"}));
  EXPECT_EQ(data::split_words(" "), Texts{});
}

TEST_F(Text, VocabularyGoesByFrequencyThenBytes) {
  const data::Dataset text = lines("c b <unk> a\nb d c\nb e\n");
  const data::Vocabulary words = data::build_vocabulary(text, {.max_size = 6});
  EXPECT_EQ(words.words(), (Texts{"<pad>", "<unk>", "b", "c", "a", "d"}));
  EXPECT_EQ(
      data::build_vocabulary(text.padded_batch(2), {.min_count = 2, .reserved = {}, .unknown = {}}).words(),
      (Texts{"b", "c"}));

  const Tensor ids = data::encode("A e b", words, {.words = {.lowercase = true}, .start = 7, .end = 8});
  EXPECT_EQ(ids.dtype(), int64);
  EXPECT_EQ(values(ids), (Values{7, 4, 1, 2, 8}));
  EXPECT_EQ(data::encode("", words).shape(), Shape{0});

  EXPECT_ERROR(data::build_vocabulary(text, {.max_size = 1}), ValueError, "2 reserved");
  EXPECT_ERROR(data::build_vocabulary(text, {.reserved = {}}), ValueError, "`unknown`");
  EXPECT_ERROR(data::build_vocabulary(text, {.field = "title"}), ValueError, "'title'");
}

TEST_F(Text, CommonWordsSurviveASmallBuffer) {
  std::string content;
  for (int i = 0; i < 5000; ++i) {
    content += "rare" + std::to_string(i) + (i % 2 == 0 ? " often" : "") + (i > 4000 ? " late\n" : "\n");
  }
  const Texts words = data::build_vocabulary(lines(content), {.buffer = 8_KiB}).words();
  EXPECT_EQ(Texts(words.begin() + 2, words.begin() + 4), (Texts{"often", "late"}));
  EXPECT_LT(words.size(), 100U);
  EXPECT_TRUE(contains(log.lines.at(0), {"`buffer`"}));
}

TEST_F(Text, VectorsWithOrWithoutACountLine) {
  for (const std::string& content :
       {"7 1 -2\n. . . 0.5 1e-3\n7 9 9\né 3 4"s,
        gzipped("4 2\r\n7 1 -2 \r\n\r\n. . . 0.5 1e-3 \r\n7\t9\t9\r\né 3  4 \r\n")}) {
    const auto [words, matrix] = vectors(content);
    EXPECT_EQ(words.words(), (Texts{"7", ". . .", "é"}));
    EXPECT_EQ(matrix.shape(), (Shape{3, 2}));
    EXPECT_EQ(values(matrix), (Values{1, -2, 0.5, 1e-3F, 3, 4}));
    EXPECT_TRUE(contains(log.lines.back(), {"1 of its lines repeat"}));
    EXPECT_EQ(vectors(content, {.max_words = 2}).words.size(), 2);

    const auto [chosen, found] =
        data::read_embeddings(folder.path() + "/file", data::Vocabulary({"<unk>", "é", "7"}, {.unknown = 0}));
    EXPECT_EQ(values(chosen), (Values{0, 0, 3, 4, 1, -2}));
    EXPECT_EQ(found, 2);
  }
}

TEST_F(Text, DamagedVectorsAreRefused) {
  EXPECT_ERROR(vectors(""), FileError, "no word vectors");
  EXPECT_ERROR(vectors("a,1,2\n"), FileError, "line 1", "a word and its numbers");
  EXPECT_ERROR(vectors("a 1 2\nb 1\n"), FileError, "line 2", "2 numbers", "has 1");
  EXPECT_ERROR(vectors("a 1 2\nb 1 2 3\n"), FileError, "line 2", "2 numbers", "has 3");
  EXPECT_ERROR(vectors("a 1 2\nb nan 2\n"), FileError, "line 2", "'nan'");
  EXPECT_ERROR(vectors("a 1 2\nb 1 1e39\n"), FileError, "line 2", "'1e39'");
  EXPECT_ERROR(vectors("1 3\nword 1 2\n"), FileError, "line 2", "3 numbers");
  EXPECT_ERROR(vectors("2 2\nword 1 2\n"), FileError, "has 1 words", "says 2");
  EXPECT_ERROR(vectors("999999999999 300\na 1\n"), FileError, "line 1", "too short");
  EXPECT_ERROR(vectors("1 999999999\na 1\n"), FileError, "line 1", "65536");
}

TEST_F(Text, AVectorMayHavePlusSigns) {
  const data::Embeddings table = vectors("the +0.5 0.25\ncat +1e1 -0.5\n");
  EXPECT_EQ(table.words.words(), (Texts{"the", "cat"}));
  EXPECT_EQ(values(table.vectors), (Values{0.5, 0.25, 10, -0.5}));
}

}  // namespace
}  // namespace tare::test
