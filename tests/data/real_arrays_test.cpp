// Files from other projects, against the tables that tools/formats/npy.py and tfrecord.py print.
#include <zlib.h>

#include <filesystem>
#include <fstream>
#include <set>

#include "base/fail.h"
#include "support/expect.h"

namespace tare::test {
namespace {

using Lines = std::vector<std::string>;
const std::filesystem::path source = TARE_SOURCE_DIR;
const std::filesystem::path formats = source / "../shared/data/formats";

Lines expected(const std::string& kind) {
  std::ifstream table(source / "tests/data/expected" / (kind + ".tsv"));
  Lines lines;
  std::string line;
  for (std::getline(table, line); std::getline(table, line);) lines.push_back(line);
  return lines;
}

std::set<std::filesystem::path> files_of(const std::string& kind) {
  return {std::filesystem::directory_iterator(formats / kind), {}};
}

std::string bytes_of(const Tensor& x) {
  std::string bytes(x.elements() * size_of(x.dtype()), '\0');
  x.copy_to_memory(bytes.data(), bytes.size());
  return bytes;
}

std::uint32_t checksum(const std::string& bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

TEST(RealArrays, ReadAsNumPyReadsThem) {
  if (!exists(formats)) GTEST_SKIP() << formats << " is absent";
  Lines lines;
  for (const auto& path : files_of("npy")) {
    const Fields arrays = path.extension() == ".npy" ? Fields(data::read_npy(path)) : data::read_npz(path);
    for (const auto& [name, x] : arrays) {
      lines.push_back(text("{}\t{}\t{}\t{}\t{}", path.filename().string(), name, x.dtype(), x.shape(),
                           checksum(bytes_of(x))));
    }
  }
  EXPECT_EQ(lines, expected("npy"));
}

TEST(RealRecords, ReadAsTensorFlowReadsThem) {
  if (!exists(formats)) GTEST_SKIP() << formats << " is absent";
  Lines lines;
  for (const auto& path : files_of("tfrecord")) {
    std::vector<Fields> records;
    for (const data::Sample& sample : data::tfrecords(path.string())) records.push_back(sample.inputs);
    for (const auto& [name, first] : records.at(0)) {
      std::string all;
      for (const Fields& record : records) all += to_string(record[name].shape()) + bytes_of(record[name]);
      lines.push_back(text("{}\t{}\t{}\t{}\t{}\t{}", path.filename().string(), name, records.size(),
                           first.dtype(), first.shape(), checksum(all)));
    }
  }
  EXPECT_EQ(lines, expected("tfrecord"));
}

}  // namespace
}  // namespace tare::test
