#include <zlib.h>

#include "data/example_files.h"
#include "support/log.h"

namespace tare::test {
namespace {

using namespace proto;
using Strings = std::vector<std::string>;

std::string zlib_stream(const std::string& content) {
  std::string out(compressBound(content.size()), '\0');
  uLongf size = out.size();
  compress(reinterpret_cast<Bytef*>(out.data()), &size, reinterpret_cast<const Bytef*>(content.data()),
           content.size());
  return out.substr(0, size);
}

/// Returns bytes that cannot be compressed.
std::string noise(std::size_t size) {
  std::string bytes;
  for (data::Random random(size); bytes.size() < size;) bytes += static_cast<char>(random());
  return bytes;
}

Strings records_of(const data::Dataset& records) {
  Strings all;
  for (const data::Sample& sample : records) all.push_back(data::to_text(sample.inputs));
  return all;
}

struct TfRecord : testing::Test {
  data::Dataset raw(const std::string& content) const {
    return data::raw_tfrecords(folder.write("file", content));
  }

  Folder folder;
  const std::string path = folder.path() + "/file";
  Log log;
};

TEST_F(TfRecord, KnowsCompressionByItsContent) {
  const Strings records = {"first", "", noise(300'001), noise(70'000), "last"};
  std::string file;
  for (const std::string& each : records) file += record(each);
  const std::string joined = gzipped(file.substr(0, 100)) + gzipped(file.substr(100));
  for (const std::string& content : {file, gzipped(file), zlib_stream(file), joined})
    EXPECT_TRUE(records_of(raw(content)) == records);
  EXPECT_EQ(records_of(raw("")), Strings{});
  EXPECT_EQ(records_of(raw(gzipped(""))), Strings{});
}

TEST_F(TfRecord, ALengthThatLooksLikeCompressionIsALength) {
  for (const std::size_t size : {0x8B1F, 0x088B1F, 0x9C78})
    EXPECT_TRUE(records_of(raw(record(noise(size)))) == Strings{noise(size)});
}

TEST_F(TfRecord, ADamagedPayloadCostsOneRecord) {
  std::string damaged = record("second");
  damaged[14] ^= 1;
  const data::Dataset records = raw(record("first") + damaged + record("third"));
  EXPECT_ERROR(records_of(records), FileError, path, "record 2", "checksum");
  const data::Dataset tolerant = records.skip_errors();
  EXPECT_EQ(records_of(tolerant), (Strings{"first", "third"}));
  EXPECT_EQ(tolerant.skipped(), 1);
}

TEST_F(TfRecord, ADamagedLengthEndsItsFileOnly) {
  std::string damaged = record("second");
  damaged[0] ^= 1;
  const data::Dataset records = data::raw_tfrecords(
      {folder.write("a", record("first") + damaged + record("third")), folder.write("b", record("other"))});
  EXPECT_ERROR(records_of(records), FileError, folder.path() + "/a", "record 2", "length");
  EXPECT_EQ(records_of(records.skip_errors()), (Strings{"first", "other"}));
  EXPECT_ERROR(records_of(raw("name,age\nAnn,31\n")), FileError, "not a TFRecord file");
}

TEST_F(TfRecord, RefusesAFileCutAnywhere) {
  for (const std::string& whole : {record("only"), gzipped(record("only")), zlib_stream(record("only"))}) {
    for (std::size_t size = 1; size < whole.size(); ++size)
      EXPECT_ERROR(records_of(raw(whole.substr(0, size))), FileError, path, "truncated") << size;
  }
  for (const std::uint64_t claim : {std::uint64_t{1} << 30U, UINT64_MAX}) {
    EXPECT_ERROR(records_of(raw(checked(little_endian(claim, 8)))), FileError, "truncated",
                 std::to_string(claim));
    EXPECT_ERROR(records_of(raw(gzipped(checked(little_endian(claim, 8))))), FileError, "truncated");
  }
}

TEST_F(TfRecord, GivesTheRecordsBeforeDamageToTheCompression) {
  std::string file = gzipped(record("first") + record("second"));
  file[file.size() - 6] ^= 1;
  EXPECT_ERROR(records_of(raw(file)), FileError, "compressed stream");
  EXPECT_EQ(records_of(raw(file).skip_errors()), (Strings{"first", "second"}));
}

TEST_F(TfRecord, FeedsPaddedBatches) {
  folder.write("file", record(feature("tokens", integers({1, 2, 3})) + feature("label", integers({1}))) +
                           record(feature("label", integers({9}))) +
                           record(feature("label", integers({0})) + feature("tokens", integers({4}))));
  const data::Dataset records =
      data::tfrecords(path, {.inputs = {"tokens"}, .targets = {"label"}, .shapes = {{"label", {}}}});
  EXPECT_ERROR(*records.padded_batch(2).begin(), FileError, path, "record 2", "no feature 'tokens'");
  const data::Batch batch = *records.skip_errors().padded_batch(2).begin();
  EXPECT_EQ(values(batch.inputs["tokens"]), (Values{1, 2, 3, 4, 0, 0}));
  EXPECT_EQ(values(batch.inputs["tokens"].lengths()), (Values{3, 1}));
  EXPECT_EQ(to_string(batch.targets), "{label: int64 [2]}");
}

TEST_F(TfRecord, IsWrittenWholeOrNotAtAll) {
  const std::string large = noise(200'000);
  const auto write = [&](bool gzip) {
    data::TfRecordWriter writer(path, {.gzip = gzip});
    writer.write({{"a", tensor({1})}});
    writer.write_raw(span_of(large));
    return writer;
  };
  folder.write("file", "old");
  EXPECT_ERROR(write(false).write({{"", Tensor()}}), ValueError);
  EXPECT_EQ(content_of(path), "old");

  write(false).close();
  EXPECT_TRUE(content_of(path) == record(feature("a", floats({1}))) + record(large));
  data::TfRecordWriter writer = write(true);
  writer.close();
  EXPECT_TRUE(content_of(path).starts_with("\x1F\x8B"));
  EXPECT_TRUE(records_of(data::raw_tfrecords(path)) == (Strings{feature("a", floats({1})), large}));
  EXPECT_ERROR(writer.write_raw({}), ValueError, "closed");
}

TEST_F(TfRecord, IsKeptAtTheEndOfItsScope) {
  {
    data::TfRecordWriter writer(path);
    for (int i = 0; i < 1000; ++i) writer.write_raw(span_of("record"));
  }
  EXPECT_EQ(records_of(data::raw_tfrecords(path)), Strings(1000, "record"));
}

}  // namespace
}  // namespace tare::test
