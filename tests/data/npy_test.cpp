#include <filesystem>

#include "data/array_files.h"

namespace tare::test {
namespace {

using namespace std::string_literals;

struct Npy : testing::Test {
  Tensor read(const std::string& content) { return data::read_npy(write(content)); }
  std::string write(const std::string& content) { return folder.write(std::to_string(++files), content); }

  /// Checks reading in both byte orders: from a file, from memory and as a data set.
  template <class T>
  void expect_type(const std::string& code, DType dtype, const std::vector<T>& stored,
                   const Values& expected) {
    for (const bool big : {false, true}) {
      const std::string file =
          npy((big ? ">" : "<") + code, std::to_string(stored.size()) + ",", packed(stored, big));
      const Tensor rows = data::from_npy(write(file)).batch(100).begin()->inputs;
      for (const Tensor& x : {read(file), data::decode_npy(span_of(file)), rows}) {
        EXPECT_EQ(x.dtype(), dtype) << code;
        EXPECT_EQ(values(x), expected) << code << (big ? ", big-endian" : "");
      }
    }
  }

  Folder folder;
  int files = 0;
};

TEST_F(Npy, ReadsEveryNumericType) {
  expect_type<std::uint8_t>("b1", boolean, {0, 1, 2, 255}, {0, 1, 1, 1});
  expect_type<std::uint8_t>("u1", uint8, {1, 255}, {1, 255});
  expect_type<std::int8_t>("i1", int32, {1, -128}, {1, -128});
  expect_type<std::int16_t>("i2", int32, {258, -32768}, {258, -32768});
  expect_type<std::uint16_t>("u2", int32, {258, 65535}, {258, 65535});
  expect_type<std::int32_t>("i4", int32, {258, INT32_MIN}, {258, -0x1p31});
  expect_type<std::uint32_t>("u4", int64, {258, UINT32_MAX}, {258, 0x1p32 - 1});
  expect_type<std::int64_t>("i8", int64, {258, INT64_MIN}, {258, -0x1p63});
  expect_type<std::uint64_t>("u8", int64, {258, 1ULL << 62U}, {258, 0x1p62});
  expect_type<std::uint16_t>("f2", float16, {0x3C00, 0xC100}, {1, -2.5});
  expect_type<float>("f4", float32, {1.5F, -0x1p-20F}, {1.5, -0x1p-20});
  expect_type<double>("f8", float64, {0.1, -1e300}, {0.1, -1e300});
}

TEST_F(Npy, StoresBoolsAsZeroOrOne) {
  std::string bytes(3, '?');
  read(npy("|b1", "3,", "\0\2\xFF"s)).copy_to_memory(bytes.data(), bytes.size());
  EXPECT_EQ(bytes, "\0\1\1"s);
}

TEST_F(Npy, ReadsEveryVersionAndStyleOfHeader) {
  for (const char version : {1, 2, 3}) {
    for (const char* dictionary : {"{'descr': '|u1', 'fortran_order': False, 'shape': (1, 2), }",
                                   R"({"shape":(1,2,),"fortran_order":False,"descr":"u1"})",
                                   "{u'descr': '=u1', u'fortran_order': False, u'shape': (1L, 2L)}"}) {
      const Tensor x = read(npy_with(dictionary, "ab", version));
      EXPECT_EQ(x.shape(), (Shape{1, 2}));
      EXPECT_EQ(values(x), (Values{97, 98}));
    }
  }
  EXPECT_EQ(read(npy("<f8", "", packed<double>({2.5}))).item<double>(), 2.5);
  EXPECT_EQ(read(npy("<f8", "0, 3", "")).shape(), (Shape{0, 3}));
  EXPECT_EQ(read(npy(">i2", "3, 0", "", true)).shape(), (Shape{3, 0}));
}

TEST_F(Npy, ReadsFortranOrder) {
  const std::vector<std::int32_t> stored = {0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11};
  for (const bool big : {false, true}) {
    const std::string path = write(npy(big ? ">i4" : "<i4", "2, 3, 2", packed(stored, big), true));
    EXPECT_EQ(values(data::read_npy(path)), values(counting({12})));
    EXPECT_EQ(values(data::from_npy(path).batch(2).begin()->inputs), values(counting({12})));
    EXPECT_EQ(values(data::from_npy(path).skip(1).begin()->inputs), (Values{6, 7, 8, 9, 10, 11}));
  }
}

TEST_F(Npy, ATensorKeepsItsValuesWhenItsFileIsSavedAgain) {
  const std::string path = write(npy("|u1", "40000,", std::string(40000, 'W')));
  const Tensor x = data::read_npy(path);
  overwrite(path, "WWWW", "aaaa");
  std::filesystem::resize_file(path, 200);
  EXPECT_EQ(values(x), Values(40000, 'W'));
}

TEST_F(Npy, RefusesWhatIsNotNumbersAndSaysWhatToDo) {
  EXPECT_ERROR(read(npy("|O", "1,", "x")), FileError, folder.path(), "Python objects");
  EXPECT_ERROR(read(npy("<U3", "0,", "")), FileError, "'<U3'", "np.unique");
  EXPECT_ERROR(read(npy("<c8", "0,", "")), FileError, "complex", "a.real");
  EXPECT_ERROR(read(npy("<M8[s]", "0,", "")), FileError, "dates");
  EXPECT_ERROR(read(npy("<f16", "0,", "")), FileError, "np.float64");
  EXPECT_ERROR(read(npy("\x1B[2J", "0,", "")), FileError, "'\\x1b[2J'");
  EXPECT_ERROR(read(npy_with("{'descr': [('a', '<f4')]}", "")), FileError, "structured", "np.savez");
  const std::string large = write(npy("<u8", "1,", packed<std::uint64_t>({1ULL << 63U})));
  EXPECT_ERROR(data::read_npy(large), FileError, large, "9223372036854775808");
  EXPECT_ERROR(*data::from_npy(large).begin(), FileError, large, "9223372036854775808");
}

TEST_F(Npy, RefusesDamage) {
  const std::string whole = npy("<i2", "2,", "abcd");
  for (std::size_t size = 0; size < whole.size(); ++size)
    EXPECT_ERROR(read(whole.substr(0, size)), FileError, folder.path(), "truncated") << size;
  EXPECT_ERROR(read(whole + whole), FileError, "132 bytes follow");
  EXPECT_ERROR(read(gzipped(whole)), FileError, "gzipped");
  EXPECT_ERROR(read(zip_of({{"a.npy", whole}})), FileError, "read_npz");
  EXPECT_ERROR(read(npy_with("{}", "", 4)), FileError, "version 4.0");
  EXPECT_ERROR(read(npy_with("{'descr': '<f4'}", "")), FileError, "lacks");
  EXPECT_ERROR(read(npy_with("{'shape': (), 'shape': ()}", "")), FileError, "repeated");
  EXPECT_ERROR(read(npy_with(std::string(2'000'000, ' '), "", 2)), FileError, "the limit is");
  EXPECT_ERROR(read(npy("<f4", "-1,", "")), FileError, "an axis size");
  EXPECT_ERROR(read(npy("<f4", "1,1,1,1,1,1,1,1,1", "abcd")), FileError, "more than 8 axes");
  for (const char* shape : {"1000000000000,", "4294967296, 4294967296", "0, 9223372036854775807"})
    EXPECT_ERROR(read(npy(">f4", shape, "")), FileError, "too few");
}

TEST_F(Npy, WritesWhatTheFormatPrescribes) {
  const std::string path = folder.path() + "/out.npy";
  const auto written = [&](const Tensor& x) {
    data::write_npy(path, x);
    return content_of(path);
  };
  EXPECT_EQ(written(transpose(counting({2, 2}))), npy("<f4", "2, 2", packed<float>({0, 2, 1, 3})));
  EXPECT_EQ(written(tensor({1.5}, bfloat16)), npy("<f4", "1,", packed<float>({1.5})));
  EXPECT_EQ(written(tensor({1}, float16)), npy("<f2", "1,", "\0\x3C"s));
  EXPECT_EQ(written(tensor({0, 1}, boolean)), npy("|b1", "2,", "\0\1"s));
  EXPECT_EQ(written(full({}, -7, {int64})), npy("<i8", "", packed<std::int64_t>({-7})));
  EXPECT_EQ(written(zeros({0, 3}, {int32})), npy("<i4", "0, 3", ""));
}

TEST_F(Npy, WritesALargeViewInPiecesEvenOverItsOwnFile) {
  const std::string path = folder.path() + "/out.npy";
  const Tensor x = transpose(counting({1'100'001, 3, 1}, int32));
  data::write_npy(path, x);
  data::write_npy(path, data::read_npy(path));
  EXPECT_TRUE(data::read_npy(path).to_vector<int>() == x.to_vector<int>());
}

TEST_F(Npy, AFailedWriteLeavesTheOldFile) {
  const std::string path = write("old");
  const Tensor gone = ones({3});
  gone.release();
  EXPECT_THROW(data::write_npy(path, gone), Error);
  EXPECT_THROW(data::write_npz(path, {{"a", ones({3})}, {"b", gone}}), Error);
  EXPECT_EQ(content_of(path), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST_F(Npy, OneShuffleGoesAcrossFilesOfAnyEncoding) {
  folder.write("x0.npy", npy("<i4", "3,", packed<int>({0, 1, 2})));
  folder.write("x1.npy", npy(">i2", "0,", ""));
  folder.write("x2.npy", npy(">i2", "3,", packed<std::int16_t>({3, 4, 5}, true)));
  const std::string labels = write(npy("<f4", "6,", packed<float>({0, 10, 20, 30, 40, 50})));
  const data::Dataset set = data::from_npy(folder.path() + "/x*.npy", labels).shuffle({.seed = 1}).batch(6);
  std::vector<int> first(6);
  for (int epoch = 0; epoch < 100; ++epoch) {
    const data::Batch batch = *set.begin();
    EXPECT_EQ(values(Tensor(batch.inputs) * 10), values(batch.targets));
    EXPECT_TRUE(std::ranges::is_permutation(values(batch.inputs), Values{0, 1, 2, 3, 4, 5}));
    ++first.at(Tensor(batch.inputs)[0].item<int>());
  }
  EXPECT_EQ(std::ranges::count(first, 0), 0);
}

TEST_F(Npy, ADataSetConvertsRowsAsItReadsAndNoticesAChangedFile) {
  const std::string path = write(npy(">u2", "2,", "\0\1\1\0"s));
  const Bytes before = memory::stats(Device::cpu()).data;
  const data::Dataset set = data::from_npy(path).batch(2);
  EXPECT_EQ(memory::stats(Device::cpu()).data, before);
  EXPECT_EQ(values(set.begin()->inputs), (Values{1, 256}));
  std::filesystem::resize_file(path, 0);
  EXPECT_ERROR(*set.begin(), FileError, path, "has changed");
}

TEST_F(Npy, NamesFilesThatDoNotGoTogether) {
  const std::string one = write(npy("|u1", "1,", "a")), two = write(npy("|u1", "2,", "ab"));
  const std::string wide = write(npy("|u1", "1, 2", "ab"));
  EXPECT_ERROR(data::from_npy({one, wide}), FileError, one, wide, "uint8 [2]");
  EXPECT_ERROR(data::from_npy({one, two}, {two, one}), FileError, one, two, "2 rows");
  EXPECT_ERROR(data::from_npy({one, two}, two), FileError, "3 rows");
  EXPECT_ERROR(data::from_npy(write(npy("|u1", "", "a"))), FileError, "scalar");
}

}  // namespace
}  // namespace tare::test
