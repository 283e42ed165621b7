// Runs ONNX's standard test cases. Each case must give its expected outputs, or be refused as unsupported
// when it is loaded. TARE_ONNX_CASES names another folder of cases, such as those of a newer ONNX.
#include <tare/tare.h>

#include <cmath>
#include <filesystem>
#include <protozero/pbf_writer.hpp>

#include "files/files.h"
#include "format/fields.h"
#include "format/graph.h"
#include "support/expect.h"
#include "support/files.h"

namespace tare::test {
namespace {

namespace fs = std::filesystem;

/// The files hold a bare TensorProto, which is read as the initializer of a model.
Tensor tensor_in(const Folder& folder, const fs::path& file, DType expected) {
  std::string bytes;
  {
    protozero::pbf_writer model(bytes);
    protozero::pbf_writer(model, onnx::field::model::graph)
        .add_message(onnx::field::graph::initializer, read_file(file));
  }
  // Older cases store bfloat16 as uint16, since NumPy has no such type.
  const std::size_t type = bytes.find("\x10\x04");
  if (expected == bfloat16 && type < 20) bytes[type + 1] = 16;
  return onnx::read_onnx(folder.write("tensor.onnx", bytes)).graph.initializers.at(0).read();
}

/// Compares as ONNX's own test runner does, which uses numpy.testing.assert_allclose.
void expect_like(const Tensor& actual, const Tensor& expected) {
  ASSERT_EQ(actual.shape(), expected.shape());
  ASSERT_EQ(actual.dtype(), expected.dtype());
  const double relative = !is_floating(actual.dtype()) ? 0 : actual.dtype() == bfloat16 ? 0x1p-6 : 1e-3;
  const Values a = values(actual), e = values(expected);
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (a[i] == e[i] || (std::isnan(a[i]) && std::isnan(e[i]))) continue;
    ASSERT_NEAR(a[i], e[i], 1e-7 + relative * std::abs(e[i])) << "at " << i;
  }
}

/// Runs one case. Returns false if Tare refuses it as unsupported.
bool run_case(const Folder& folder, const fs::path& path) {
  std::optional<onnx::Model> model;
  try {
    model = onnx::load(path / "model.onnx");
  } catch (const FileError& error) {
    EXPECT_TRUE(contains(error.what(), {"Tare does not support"}));
    return false;
  }
  const onnx::Graph graph = onnx::read_onnx(path / "model.onnx").graph;
  const bool draws = std::ranges::any_of(
      graph.nodes, [](const onnx::Node& node) { return node.type.starts_with("Random"); });
  for (const auto& entry : fs::directory_iterator(path)) {
    if (!entry.is_directory()) continue;
    Fields inputs;
    int number = 0;
    for (const onnx::ValueInfo& input : graph.inputs) {
      if (std::ranges::count(graph.initializers, input.name, &onnx::StoredTensor::name) > 0) continue;
      const fs::path file = entry.path() / ("input_" + std::to_string(number++) + ".pb");
      const auto dtype = onnx::dtype_of_code(input.code);
      if (!dtype) continue;
      const Tensor x = tensor_in(folder, file, *dtype).to(default_device());
      // Two cases of CastLike give one element for an input that they declare as a matrix.
      const bool is_short = input.name == "like" && x.elements() == 1 && input.shape->size() == 2;
      inputs.set(input.name,
                 is_short ? broadcast_to(x, {(*input.shape)[0].size, (*input.shape)[1].size}) : x);
    }
    const NoGrad no_grad;
    number = 0;
    for (const auto& [name, actual] : (*model)(inputs)) {
      const Tensor expected =
          tensor_in(folder, entry.path() / ("output_" + std::to_string(number++) + ".pb"), actual.dtype());
      // Without a seed, only the shape and the type of random numbers are specified.
      draws ? expect_like(zeros(actual.shape(), like(actual)), zeros(expected.shape(), like(expected)))
            : expect_like(actual, expected);
    }
  }
  return true;
}

fs::path folder_of_cases() {
  const char* other = std::getenv("TARE_ONNX_CASES");
  return other != nullptr ? other : "/usr/share/libonnx-testdata/data";
}

int cases_passed_in(const std::string& kind) {
  const fs::path root = folder_of_cases() / kind;
  const Folder folder;
  int claimed = 0;
  for (const auto& entry : fs::directory_iterator(root)) {
    SCOPED_TRACE(entry.path().filename());
    try {
      claimed += run_case(folder, entry.path()) ? 1 : 0;
    } catch (const Error& error) {
      ADD_FAILURE() << error.what();
    }
  }
  std::cout << claimed << " cases of " << root << " are supported\n";
  return claimed;
}

class OnnxStandard : public testing::Test {
  void SetUp() override {
    if (!fs::exists(folder_of_cases()))
      GTEST_SKIP() << "it needs Debian's libonnx-testdata, which ./run test installs";
  }
};

TEST_F(OnnxStandard, NodeCasesPass) { EXPECT_GE(cases_passed_in("node"), 600); }

TEST_F(OnnxStandard, ModelCasesPass) {
  EXPECT_GE(cases_passed_in("pytorch-converted"), 50);
  EXPECT_GE(cases_passed_in("pytorch-operator"), 20);
  EXPECT_GE(cases_passed_in("simple"), 5);
}

}  // namespace
}  // namespace tare::test
