#include <ranges>

#include "files/files.h"
#include "ops/call.h"
#include "support/expect.h"

namespace tare::test {
namespace {

/// Returns an op's row of the table in docs/reference/onnx.md.
std::string row_for(const onnx::Operator& op) {
  std::string attributes;
  for (const auto piece : std::views::split(op.attributes, ' ')) {
    const std::string rule(piece.begin(), piece.end());
    attributes += (attributes.empty() ? "" : ", ") + rule.substr(0, rule.find(':'));
    if (rule.find('=') == std::string::npos) continue;
    std::string allowed = rule.substr(rule.find('=') + 1);
    std::ranges::replace(allowed, '|', ' ');
    attributes += " (" + allowed + ")";
  }
  const std::size_t most_inputs = op.inputs.size() - std::ranges::count(op.inputs, '|');
  return "| " + std::string(op.type) + " | " +
         (op.inputs.ends_with('*') ? "any" : std::to_string(most_inputs)) + " | " +
         (op.most_outputs == SIZE_MAX ? "any" : std::to_string(op.most_outputs)) + " | " + attributes +
         " |\n";
}

TEST(OnnxTable, IsSortedForItsSearch) {
  EXPECT_TRUE(std::ranges::is_sorted(onnx::operators(), {}, &onnx::Operator::type));
}

TEST(OnnxTable, IsWhatTheManualLists) {
  if (!std::filesystem::exists(TARE_SOURCE_DIR "/docs")) GTEST_SKIP() << "it needs the source tree";
  const std::string path = TARE_SOURCE_DIR "/docs/reference/onnx.md", page = read_file(path),
                    rule = "| --- | --- | --- | --- |\n";
  std::string expected = page.substr(0, page.find(rule)) + rule;
  for (const onnx::Operator& op : onnx::operators()) expected += row_for(op);
  if (std::getenv("TARE_WRITE_DOCS") != nullptr) replace_file(path, expected);
  EXPECT_EQ(read_file(path), expected) << "Run this test with TARE_WRITE_DOCS=1 to rewrite the page.";
}

}  // namespace
}  // namespace tare::test
