#include "nn/weights_support.h"

namespace tare::test {
namespace {

using namespace std::string_literals;

struct WeightsFile : WithFile {
  /// Both readers refuse this content, naming the file and the cause.
  void expect_refused(const std::string& content, const std::string& cause) const {
    write(content);
    EXPECT_ERROR(nn::inspect(path), FileError, path, cause);
    EXPECT_ERROR(nn::load(nn::Dense(1), path), FileError, path, cause);
  }
};

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" + offsets +
         '}';
}

std::string file_of(const std::string& entries, std::size_t bytes = 0) {
  return safetensors('{' + entries + '}', std::string(bytes, '\0'));
}

std::string with_metadata(const std::string& pairs) { return file_of(R"("__metadata__":{)" + pairs + '}'); }

/// Returns a file as format version 1 wrote it. Users have such files, so these bytes must never change.
std::string version_1() {
  return safetensors(R"({"__metadata__":{"note":"hello","tare.format_version":"1","tare.layout":"tare",)"
                     R"("tare.vocabulary.words":"{\"unknown\":0,\"words\":[\"?\",\"cat\"]}"},)"
                     R"("weight":{"data_offsets":[0,8],"dtype":"F32","shape":[2,1]}})",
                     "\0\0\xc0\x3f\0\0\0\xc0"s);
}

/// The checksums are from Python's zlib.
std::string version_1_with_checksums() {
  return safetensors(
      R"({ "__metadata__":{"tare.checksums":"dd247e13ccdf2c3a",)" + version_1().substr(25, 191) + "   ",
      "\0\0\xc0\x3f\0\0\0\xc0"s);
}

TEST_F(WeightsFile, Version1KeepsOpening) {
  write(version_1());
  const nn::Embedding model(2, 1);
  const nn::WeightsInfo info = nn::load(model, path);
  EXPECT_EQ(values(model.weight().value()), (Values{1.5, -2}));
  EXPECT_EQ(info.metadata.at("note"), "hello");
  EXPECT_EQ(info.vocabularies.at("words").id("cat"), 1);
  EXPECT_EQ(info.vocabularies.at("words").id("dog"), 0);

  // If this fails, the written format has changed, and may need a new version number.
  nn::save(model, path, {info.metadata, info.vocabularies});
  EXPECT_EQ(content_of(path), version_1_with_checksums());
  write(version_1_with_checksums());
  EXPECT_EQ(nn::load(model, path).metadata, info.metadata);
}

TEST_F(WeightsFile, ANewerVersionIsRefusedBeforeAllElse) {
  expect_refused(file_of(R"("__metadata__":{"tare.format_version":"2"},)" + entry("a", "F4", "[]", "[]")),
                 "format version 2, and this Tare reads up to 1");
  expect_refused(with_metadata(R"("tare.format_version":"one")"), "'one'");
}

TEST_F(WeightsFile, EveryTruncationIsNoticed) {
  const std::string whole = version_1();
  for (std::size_t size = 0; size < whole.size(); ++size) expect_refused(whole.substr(0, size), "truncated");
}

TEST_F(WeightsFile, AnyChangedByteGivesAnErrorOfOursOrLoads) {
  const std::string whole = version_1();
  for (std::size_t at = 0; at < whole.size(); ++at) {
    for (const char byte : "9-\"[\xff"s) {
      write(std::string(whole).replace(at, 1, 1, byte));
      try {
        nn::load(nn::Embedding(2, 1), path);
      } catch (const Error& error) {
        EXPECT_TRUE(contains(error.what(), {path}));
      }
    }
  }
}

TEST_F(WeightsFile, ClaimsAreCheckedBeforeAnythingIsAllocated) {
  expect_refused(std::string(8, '\xff') + "{}", "claims 18446744073709551615 bytes");
  expect_refused(file_of(entry("a", "U8", "[1000000000000]", "[0,1000000000000]"), 4), "out of range");
  expect_refused(file_of(entry("a", "F32", "[4294967296,4294967296]", "[0,0]")), "too large");
  expect_refused(file_of(entry("a", "F32", "[4611686018427387904]", "[0,0]")), "not the size");
  expect_refused(file_of(entry("a", "F32", "[0,4611686018427387904]", "[0,0]")), "too large");
}

TEST_F(WeightsFile, TensorsMustFillTheFileExactly) {
  const std::string first = entry("a", "F32", "[2]", "[0,8]");
  expect_refused(file_of(first + ',' + entry("b", "F32", "[2]", "[4,12]"), 12), "'b' overlaps 'a'");
  expect_refused(file_of(first + ',' + entry("b", "F32", "[1]", "[12,16]"), 16), "4 bytes before 'b'");
  expect_refused(file_of(first, 9), "last 1 bytes");
  expect_refused(file_of(entry("a", "F32", "[2]", "[8,0]"), 8), "ascending");
  expect_refused(file_of(entry("a", "F32", "[3]", "[0,8]"), 8), "not the size of F32 [3]");

  write(file_of(entry("z", "F32", "[0,3]", "[0,0]") + ',' + first + ',' + entry("s", "I64", "[]", "[8,16]"),
                16));
  EXPECT_EQ(shapes_in(path), (std::map<std::string, Shape>{{"z", {0, 3}}, {"a", {2}}, {"s", {}}}));
}

TEST_F(WeightsFile, ABadHeaderIsNamed) {
  expect_refused(safetensors(R"({"a":)"), "bad JSON");
  expect_refused(safetensors("{\"\xff\":1}"), "UTF-8");
  expect_refused(safetensors("[]"), "not a JSON object");
  expect_refused(file_of(R"("a":)" + std::string(100000, '[') + std::string(100000, ']')), "'a'");
  expect_refused(file_of(R"("a":{"dtype":"F32"})"), "shape");
  expect_refused(file_of(entry("a", "F9", "[1]", "[0,1]"), 1), "unknown dtype 'F9'");
  for (const char* shape : {"[-1]", "[1.5]", R"(["1"])"})
    expect_refused(file_of(entry("a", "U8", shape, "[0,1]"), 1), "whole numbers");
  expect_refused(file_of(entry("a", "U8", "[1,1,1,1,1,1,1,1,1]", "[0,1]"), 1), "at most 8 axes");
  expect_refused(with_metadata(R"("epoch":3)"), "metadata");
  expect_refused(with_metadata(R"("tare.layout":"keras")"), "'keras'");
  expect_refused(with_metadata(R"("tare.vocabulary.w":"{\"words\":[\"a\",\"a\"]}")"), "distinct");
}

TEST_F(WeightsFile, OtherKindsOfFileComeWithAdvice) {
  expect_refused("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "git lfs pull");
  expect_refused("PK\3\4" + std::string(60, '\0'), "save_file");
  expect_refused("\x80\x02" + std::string(60, 'x'), "pickle");
  EXPECT_ERROR(nn::inspect(folder.path()), FileError, "folder");
  EXPECT_ERROR(nn::inspect(folder.path() + "/absent"), FileError, "absent", "No such file");

  // The length of this header starts as a pickle does.
  write(safetensors("{}" + std::string(0x280 - 2, ' ')));
  EXPECT_TRUE(nn::inspect(path).tensors.empty());
}

}  // namespace
}  // namespace tare::test
