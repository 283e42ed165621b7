#include "support/expect.h"
#include "support/files.h"

namespace tare::test {
namespace {

using namespace std::string_literals;

std::string idx(char type, const std::vector<std::uint32_t>& extents, const std::string& payload) {
  std::string file{'\0', '\0', type, static_cast<char>(extents.size())};
  for (const std::uint32_t extent : extents) {
    for (const int shift : {24, 16, 8, 0}) file += static_cast<char>(extent >> shift);
  }
  return file + payload;
}

struct Idx : testing::Test {
  Tensor read(const std::string& content) const { return data::read_idx(folder.write("file", content)); }

  void write_mnist() const {
    folder.write("train-images-idx3-ubyte.gz", gzipped(idx(8, {2, 1, 2}, "\x00\xFF\x33\x66"s)));
    folder.write("train-labels-idx1-ubyte", idx(8, {2}, "\x07\x02"));
    folder.write("t10k-images.idx3-ubyte", idx(8, {1, 1, 2}, "ab"));
    folder.write("t10k-labels-idx1-ubyte/t10k-labels-idx1-ubyte", idx(8, {1}, "\x01"));
  }

  Folder folder;
};

TEST_F(Idx, ReadsEveryTypeBigEndian) {
  EXPECT_EQ(values(read(idx(0x08, {2}, "\x01\xFF"))), (Values{1, 255}));
  EXPECT_EQ(values(read(idx(0x09, {2}, "\x01\xFF"))), (Values{1, -1}));
  EXPECT_EQ(values(read(idx(0x0B, {2}, "\x01\x02\xFF\xFE"))), (Values{258, -2}));
  EXPECT_EQ(values(read(idx(0x0C, {1}, "\x01\x00\x00\x02"s))), Values{16777218});
  EXPECT_EQ(values(read(idx(0x0D, {}, "\xC0\x20\x00\x00"s))), Values{-2.5});
  EXPECT_EQ(values(read(idx(0x0E, {1}, "\x3F\xF8\0\0\0\0\0\0"s))), Values{1.5});
  EXPECT_EQ(read(idx(0x08, {0, 300}, "")).shape(), (Shape{0, 300}));
}

TEST_F(Idx, KnowsGzipByItsContent) {
  EXPECT_EQ(values(read(gzipped(idx(8, {1, 3}, "abc")))), (Values{97, 98, 99}));
  EXPECT_EQ(values(data::read_idx(folder.write("plain.gz", idx(8, {1}, "a")))), Values{97});
}

TEST_F(Idx, RefusesAFileCutAnywhere) {
  const std::string plain = idx(8, {3, 5}, "abcdefghijklmno");
  for (const std::string& whole : {plain, gzipped(plain)}) {
    for (std::size_t size = 0; size < whole.size(); ++size) {
      EXPECT_ERROR(read(whole.substr(0, size)), FileError, folder.path() + "/file", "truncated") << size;
    }
  }
}

TEST_F(Idx, RefusesAHugeClaimBeforeAllocating) {
  memory::release_cache();
  EXPECT_ERROR(read(idx(8, {60000, 60000, 60000}, "a")), FileError, "too short", "[60000, 60000, 60000]");
  EXPECT_ERROR(read(gzipped(idx(8, {~0U, ~0U, ~0U, 0}, ""))), FileError, "too short");
}

TEST_F(Idx, NamesOtherDamage) {
  std::string flipped = gzipped(idx(8, {3}, "abc"));
  flipped[flipped.size() - 6] ^= 1;
  EXPECT_ERROR(read(flipped), FileError, "checksum");
  EXPECT_ERROR(read(idx(8, {2}, "abc")), FileError, "has extra bytes after");
  EXPECT_ERROR(read("<html>Not found</html>"), FileError, "not an IDX file", "web page");
  EXPECT_ERROR(read(gzipped(gzipped(idx(8, {1}, "a")))), FileError, "twice");
  EXPECT_ERROR(read(idx(8, std::vector<std::uint32_t>(9, 1), "a")), FileError, "9 axes");
  EXPECT_ERROR(data::read_idx(folder.path() + "/absent"), FileError, "absent", "No such file");
  EXPECT_ERROR(data::read_idx(folder.path()), FileError, "folder");
}

TEST_F(Idx, MnistScalesImagesAndTakesTheUsualNames) {
  write_mnist();
  const data::Splits mnist = data::mnist(folder.path());
  const data::Batch batch = *mnist.train.batch(2).begin();
  EXPECT_EQ(Tensor(batch.inputs).shape(), (Shape{2, 1, 2, 1}));
  EXPECT_EQ(Tensor(batch.inputs).to_vector<float>(), (std::vector{0.0F, 1.0F, 0.2F, 0.4F}));
  EXPECT_EQ(Tensor(batch.targets).dtype(), int64);
  EXPECT_EQ(values(batch.targets), (Values{7, 2}));
  EXPECT_EQ(mnist.test.size(), 1);
}

TEST_F(Idx, MnistNamesWhatIsMissingOrMismatched) {
  EXPECT_ERROR(data::mnist(folder.path() + "/absent"), FileError, "no such folder");
  EXPECT_ERROR(data::mnist(folder.path()), FileError, "train-images-idx3-ubyte");
  write_mnist();
  folder.write("train-labels-idx1-ubyte", idx(8, {3}, "abc"));
  EXPECT_ERROR(data::mnist(folder.path()), FileError, "train-labels", "2 images");
  folder.write("train-images-idx3-ubyte", idx(8, {3}, "abc"));
  EXPECT_ERROR(data::mnist(folder.path()), FileError, "train-images", "[samples, height, width]");
}

}  // namespace
}  // namespace tare::test
