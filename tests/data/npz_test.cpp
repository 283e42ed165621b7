#include "data/array_files.h"
#include "support/log.h"

namespace tare::test {
namespace {

constexpr int deflated = 8;

struct Npz : testing::Test {
  std::string write(const std::string& content) { return folder.write(std::to_string(++files), content); }
  Fields read(const std::vector<ZipMember>& members) { return data::read_npz(write(zip_of(members))); }

  Folder folder;
  int files = 0;
  const std::string floats = npy("<f4", "2, 2", packed<float>({1, 3, 2, 4}), true);
  const std::string shorts = npy(">i2", "2,", packed<std::int16_t>({-5, 300}, true));
};

TEST_F(Npz, ReadsStoredAndDeflatedArraysAtAnyAlignment) {
  for (const int method : {0, deflated}) {
    for (const std::string name : {"z", "zz", "zzz", "folder/z"}) {
      const std::string file = zip_of({{name + ".npy", floats, method}, {"a.npy", shorts, method}});
      for (const Fields& arrays : {data::read_npz(write(file)), data::decode_npz(span_of(file))}) {
        EXPECT_EQ(to_string(arrays), "{" + name + ": float32 [2, 2], a: int32 [2]}");
        EXPECT_EQ(values(arrays[name]), (Values{1, 2, 3, 4}));
        EXPECT_EQ(values(arrays["a"]), (Values{-5, 300}));
      }
    }
  }
  EXPECT_TRUE(read({}).empty());
}

TEST_F(Npz, ReadsOneArrayWhateverTheOthersAre) {
  const std::string path = write(zip_of({{"names.npy", npy("<U1", "1,", "abcd")}, {"y.npy", shorts}}));
  EXPECT_EQ(values(data::read_npz(path, "y")), (Values{-5, 300}));
  EXPECT_ERROR(data::read_npz(path), FileError, path + ", array 'names'", "strings");
  EXPECT_ERROR(data::read_npz(path, "x"), FileError, "no array named 'x'", "'names', 'y'");
}

TEST_F(Npz, SaysWhatItLeavesOut) {
  const Log log;
  EXPECT_EQ(read({{"__MACOSX/._y.npy", "junk"}, {"notes.txt", "text"}, {"y.npy", shorts}}).size(), 1);
  ASSERT_EQ(log.lines.size(), 1);
  EXPECT_TRUE(contains(log.lines[0], {"notes.txt"}));
  EXPECT_ERROR(read({{"xl/workbook.xml", ""}}), FileError, "workbook", "CSV");
  EXPECT_ERROR(read({{"model/data.pkl", ""}}), FileError, "torch.save");
  EXPECT_ERROR(data::read_npz(write(floats)), FileError, "read_npy");
}

TEST_F(Npz, RefusesDamage) {
  for (const int method : {0, deflated}) {
    const std::string whole = zip_of({{"y.npy", shorts, method}});
    for (std::size_t size = 0; size < whole.size(); ++size)
      EXPECT_ERROR(data::decode_npz(span_of(whole).first(size)), FileError, "truncated") << size;
    std::string wrong = whole;
    ++wrong[wrong.find("PK\1\2") + 16];  // The checksum.
    EXPECT_ERROR(data::read_npz(write(wrong)), FileError, "array 'y'", "CRC");
    wrong = whole;
    ++wrong[wrong.find("PK\1\2") + 44];  // The offset.
    EXPECT_ERROR(data::read_npz(write(wrong)), FileError, "array 'y'", "damaged");
  }
  EXPECT_ERROR(read({{"y.npy", shorts}, {"y.npy", floats}}), FileError, "two arrays");
  EXPECT_ERROR(read({{"y.npy", shorts, 12}}), FileError, "method 12");
  EXPECT_ERROR(read({{"y.npy", shorts + "more", deflated, shorts.size()}}), FileError, "damaged");
  EXPECT_ERROR(read({{"y.npy", shorts.substr(0, 130), deflated, shorts.size()}}), FileError, "damaged");
}

TEST_F(Npz, RefusesToInflateTooMuch) {
  const std::string claim = npy("|u1", "3999999872,", "");
  EXPECT_ERROR(read({{"x.npy", claim, deflated, 4'000'000'000}}), FileError,
               "cannot hold the 4000000000 bytes");
  const std::string zeros = npy("|u1", "600000,", std::string(600'000, '\0'));
  const std::string path = write(zip_of({{"a.npy", zeros, deflated}, {"b.npy", zeros, deflated}}));
  EXPECT_EQ(data::read_npz(path, "b", {.inflated = 1_MiB}).elements(), 600'000);
  EXPECT_ERROR(data::read_npz(path, {.inflated = 1_MiB}), FileError, "array 'b'", "NpzLimits::inflated");
}

TEST_F(Npz, WritesArraysThatMapOrThatAreSmall) {
  const Fields arrays{{"größe", tensor({1, 2, 3}, uint8)},
                      {"x", transpose(tensor({0.5, 1.5, 2.5, 3.5}, {2, 2}, float64))},
                      {"", zeros({10'000})}};
  const std::string path = folder.path() + "/out.npz";
  for (const bool compress : {true, false}) {
    data::write_npz(path, arrays, {.compress = compress});
    EXPECT_EQ(content_of(path).size() < 1000, compress);
    const Fields back = data::read_npz(path);
    EXPECT_EQ(to_string(back), "{größe: uint8 [3], x: float64 [2, 2], arr_0: float32 [10000]}");
    EXPECT_EQ(values(back["x"]), (Values{0.5, 2.5, 1.5, 3.5}));
  }
  const std::string elements = packed<double>({0.5, 2.5, 1.5, 3.5});
  EXPECT_EQ(content_of(path).find(elements) % 64, 0);
  const Tensor copy = data::read_npz(path, "x");
  overwrite(path, elements, packed<double>({9}));
  EXPECT_EQ(values(copy), (Values{0.5, 2.5, 1.5, 3.5}));

  EXPECT_ERROR(data::write_npz(path, {}), ValueError, "no arrays");
  EXPECT_ERROR(data::write_npz(path, {{"\xFF", ones({1})}}), ValueError, "\\xff", "UTF-8");
  EXPECT_ERROR(data::write_npz(folder.path() + "/absent/out.npz", arrays), FileError, "cannot create");
}

TEST_F(Npz, IsADataSetOverSeveralFiles) {
  const std::string weights = npy("<f8", "2,", packed<double>({0.5, 2}));
  const std::string a = write(zip_of({{"x.npy", floats}, {"y.npy", shorts}, {"w.npy", weights}}));
  const std::string b =
      write(zip_of({{"w.npy", weights, deflated}, {"y.npy", shorts, deflated}, {"x.npy", floats}}));
  const data::Dataset set = data::from_npz({a, b}, {.targets = {"y"}, .weights = {"w"}});
  EXPECT_TRUE(set.is_indexed());
  const data::Batch batch = *set.skip(1).batch(3).begin();
  EXPECT_EQ(to_string(batch.inputs), "{x: float32 [3, 2]}");
  EXPECT_EQ(values(batch.inputs["x"]), (Values{3, 4, 1, 2, 3, 4}));
  EXPECT_EQ(values(batch.targets["y"]), (Values{300, -5, 300}));
  EXPECT_EQ(values(batch.weights["w"]), (Values{2, 0.5, 2}));
}

TEST_F(Npz, AnUnalignedArrayStaysMappedInADataSet) {
  const std::string elements = packed<double>({0.1, 0.2});
  const std::string file = zip_of({{"x.npy", npy("<f8", "2,", elements)}}), path = write(file);
  ASSERT_NE(file.find(elements) % sizeof(double), 0);
  const Bytes before = memory::stats(Device::cpu()).data;
  const data::Dataset set = data::from_npz(path).batch(2);
  EXPECT_EQ(memory::stats(Device::cpu()).data, before);
  EXPECT_EQ(values(set.begin()->inputs), (Values{0.1, 0.2}));
}

TEST_F(Npz, NamesArraysThatDoNotGoTogether) {
  const std::string a = write(zip_of({{"x.npy", floats}, {"y.npy", npy("|u1", "3,", "abc")}}));
  const std::string b = write(zip_of({{"x.npy", shorts}}));
  EXPECT_ERROR(data::from_npz(a), FileError, "array 'y'", "3 rows", "array 'x'");
  EXPECT_ERROR(data::from_npz({a, b}, {.inputs = {"x"}}), FileError, a, b, "int32 []", "float32 [2]");
  EXPECT_ERROR(data::from_npz(b, {.targets = {"x"}}), FileError, "no array left to use as the inputs");
}

TEST_F(Npz, OneDamagedByteIsAnError) {
  std::string file = zip_of({{"x.npy", npy("<f4", "64,", packed(std::vector<float>(64, 1)))}});
  file[file.rfind('\x3F', file.find("PK\1\2"))] = '\x7E';
  const std::string damaged = write(file);
  EXPECT_ERROR(data::read_npz(damaged), FileError, "'x'");
  EXPECT_ERROR(data::read_npz(damaged, "x"), FileError, "'x'");
  EXPECT_ERROR(data::decode_npz(span_of(file)), FileError, "'x'");
  EXPECT_ERROR(data::from_npz(damaged), FileError, "checksum");
}

}  // namespace
}  // namespace tare::test
