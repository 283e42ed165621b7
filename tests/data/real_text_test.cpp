// Real files against pandas. tools/formats/text.py writes the expected values.
#include <zlib.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "support/expect.h"

namespace tare::test {
namespace {

std::string stored_bytes(const Tensor& x) {
  std::string bytes(x.elements() * size_of(x.dtype()), '\0');
  x.copy_to_memory(bytes.data(), bytes.size());
  return bytes;
}

std::string summary(const std::string& field, std::int64_t values, std::int64_t missing,
                    const std::string& bytes) {
  std::ostringstream line;
  line << field << '\t' << values << '\t' << missing << '\t'
       << crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) << '\n';
  return line.str();
}

std::string table_summary(const std::string& path) {
  const data::Table table = data::describe_csv(path);
  std::map<std::string, std::string> bytes;
  for (const data::Sample& row :
       data::csv(path, {.dtype = float64, .missing = data::Missing::fill, .fill = -1})) {
    for (const data::Column& column : table.columns) {
      const Tensor value = row.inputs[column.name];
      if (column.kind != data::ColumnKind::categorical) {
        bytes[column.name] += stored_bytes(value);
      } else if (const auto id = value.item<std::int64_t>(); id >= 0) {
        bytes[column.name] += column.categories.word(id);
      }
      if (column.kind != data::ColumnKind::numeric) bytes[column.name] += '\n';
    }
  }
  std::string lines;
  for (const data::Column& column : table.columns)
    lines += summary(column.name, table.rows, column.missing, bytes[column.name]);
  return lines;
}

std::string vectors_summary(const std::string& path) {
  const auto [words, vectors] = data::read_embeddings(path);
  std::string list;
  for (const std::string& word : words.words()) list += word + '\n';
  return summary("words", words.size(), 0, list) +
         summary("vectors", vectors.elements(), 0, stored_bytes(vectors));
}

TEST(RealText, TablesAndVectorsReadAsInPandas) {
  const std::string folder = TARE_SOURCE_DIR "/../shared/data/formats/";
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << folder << " is absent";

  std::ifstream table(TARE_SOURCE_DIR "/tests/data/expected/text.tsv");
  std::map<std::string, std::string> expected;
  for (std::string file, rest; std::getline(table, file, '\t') && std::getline(table, rest);)
    expected[file] += rest + '\n';
  expected.erase("file");
  ASSERT_EQ(expected.size(), 7U);
  for (const auto& [file, lines] : expected) {
    EXPECT_EQ(file.starts_with("csv/") ? table_summary(folder + file) : vectors_summary(folder + file), lines)
        << file;
  }
}

}  // namespace
}  // namespace tare::test
