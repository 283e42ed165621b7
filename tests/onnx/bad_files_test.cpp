#include <filesystem>
#include <protozero/pbf_writer.hpp>

#include "format/fields.h"
#include "onnx/graphs.h"

namespace tare::test {
namespace {

namespace field = onnx::field;

std::string message(std::uint32_t tag, const std::string& content) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_bytes(tag, content);
  return bytes;
}

std::string number(std::uint32_t tag, std::int64_t value) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_int64(tag, value);
  return bytes;
}

/// Returns a model whose output is a float32 initializer "w", with `fields` appended to its TensorProto.
std::string model_with_weight(const std::string& fields) {
  const std::string weight = message(field::tensor::name, "w") + number(field::tensor::type, 1) + fields;
  return message(field::model::graph, message(field::graph::initializer, weight) +
                                          message(field::graph::output, message(field::value::name, "w")));
}

std::string external(const std::string& key, const std::string& value) {
  return number(field::tensor::location, 1) +
         message(field::tensor::external,
                 message(field::entry::key, key) + message(field::entry::value, value));
}

TEST(OnnxFile, AllThatIsUnsupportedIsListedAtOnce) {
  GraphFile g;
  g.input("x", {2, 2})
      .node("a", "Det", {"x"})
      .node("b", "Det", {"a"})
      .node("c", "Relu", {"b"}, {attribute("slope", 1)});
  g.node("d", "Cast", {"c"}, {attribute("to", 3)}).node("e", "Pad", {"d"}, {attribute("mode", "mirror")});
  g.node("f", "Softmax", {"e"}, {attribute("axis", "last")})
      .node("g", "Add", {"f"})
      .node("h", "Relu", {"g", "g"})
      .node("i", "Gelu", {"h"});
  g.file.graph.nodes.back().domain = "com.example";
  EXPECT_ERROR(g.load(), FileError, "the op Det, 2 times, first in 'a/Det'", "the attribute slope of Relu",
               "the type int8", "mode = mirror in Pad", "axis of Softmax with that type",
               "Add without its input 1", "input 1 of Relu", "the op com.example.Gelu");
  g.file.opset = 99;
  EXPECT_ERROR(g.load(), FileError, "opset 99");
}

TEST(OnnxFile, NodesMayComeInAnyOrderButNotInACycle) {
  GraphFile g;
  g.input("x", {2}).node("y", "Neg", {"h"}).node("h", "Add", {"x", "x"}).file.graph.outputs = {{"y", 1}};
  EXPECT_EQ(values(g.load()(tensor({1, 2}))), Values({-2, -4}));
  g.file.graph.nodes[1].inputs[1] = "y";
  EXPECT_ERROR(g.load(), FileError, "cycle");
  g.file.graph.nodes[1].inputs[1] = "z";
  EXPECT_ERROR(g.load(), FileError, "nothing computes 'z'");
  g.file.graph.nodes[1] = {"Neg", "", "", {"x"}, {"x"}};
  g.file.graph.nodes[0].inputs = {};
  EXPECT_ERROR(g.load(), FileError, "damaged");
}

TEST(OnnxFile, AFileThatIsCutAnywhereIsRefused) {
  GraphFile g;
  g.input("x", {-1, 2}).weight("w", {2, 2}).node("y", "MatMul", {"x", "w"}).write();
  const std::string whole = g.folder.read("model.onnx");
  for (std::size_t size = 0; size < whole.size(); ++size)
    EXPECT_ERROR(onnx::load(g.folder.write("cut.onnx", whole.substr(0, size))), FileError, "cut.onnx");
}

TEST(OnnxFile, OtherFilesAreToldApart) {
  const Folder folder;
  EXPECT_ERROR(onnx::load(folder.write("a", "version https://git-lfs.github.com/spec/v1\n")), FileError,
               "git lfs pull");
  EXPECT_ERROR(onnx::load(folder.write("b", "PK\3\4....")), FileError, "Keras or PyTorch",
               "torch.onnx.export");
  const nn::Dense layer(2);
  layer(zeros({1, 2}));
  nn::save(layer, folder.path() + "/c");
  EXPECT_ERROR(onnx::load(folder.path() + "/c"), FileError, "safetensors", "nn::load");
  EXPECT_ERROR(onnx::load(folder.write("d", "<html>not found</html>")), FileError, "not an ONNX model");
  EXPECT_ERROR(onnx::load(folder.path() + "/missing"), FileError, "missing");
}

TEST(OnnxFile, AbsurdSizesAreRefusedBeforeTheyTakeMemory) {
  const Folder folder;
  const auto load = [&](const std::string& bytes) { onnx::load(folder.write("model.onnx", bytes)); };
  const std::string huge = number(field::tensor::dims, std::int64_t{1} << 40);
  EXPECT_ERROR(load(model_with_weight(huge + message(field::tensor::raw, "1234"))), FileError, "has 4 bytes");
  EXPECT_ERROR(load(model_with_weight(huge)), FileError, "has 0 bytes");
  EXPECT_ERROR(load(model_with_weight(huge + huge)), FileError, "impossible shape");
  EXPECT_ERROR(load(model_with_weight(number(field::tensor::dims, -1))), FileError, "impossible shape");

  std::string nodes = message(field::graph::node, "");
  while (nodes.size() < 4'000'000) nodes += nodes;
  EXPECT_ERROR(load(message(field::model::graph, nodes)), FileError, "without its weights takes more than");

  std::string nested;
  for (int depth = 0; depth < 1000; ++depth)
    nested = message(field::graph::node,
                     message(field::node::attribute, message(field::attribute::graph, nested)));
  EXPECT_ERROR(load(message(field::model::graph, nested)), FileError, "nested more than 16 deep");

  GraphFile norms;
  norms.input("0", {-1, 100'000}).weight("w", {100'000});
  for (int i = 0; i < 100; ++i) {
    norms.node(std::to_string(i + 1), "BatchNormalization", {std::to_string(i), "w", "w", "w", "w"},
               {onnx::real_attribute("epsilon", i + 1)});
  }
  EXPECT_ERROR(norms.load(), FileError, "64 times");

  GraphFile copies(17, "pytorch");
  copies.weight("w", {100'000});
  onnx::Names all;
  for (int i = 0; i < 1000; ++i) copies.node(all.emplace_back("w" + std::to_string(i)), "Identity", {"w"});
  EXPECT_ERROR(copies.node("y", "Sum", all).load(), FileError, "64 times");
}

TEST(OnnxFile, ExternalDataComesOnlyFromTheModelsFolder) {
  const Folder folder;
  const std::vector<float> numbers{1, 2, 3};
  const std::string bytes(reinterpret_cast<const char*>(numbers.data()), 12),
      outside = folder.write("outside.bin", bytes);
  folder.write("model/part/inside.bin", bytes);
  std::filesystem::create_symlink(outside, folder.path() + "/model/link.bin");
  const auto read = [&](const std::string& location, const std::string& offset = "4") {
    const std::string model = model_with_weight(number(field::tensor::dims, 2) +
                                                external("location", location) + external("offset", offset));
    return values(onnx::load(folder.write("model/model.onnx", model))(Fields()));
  };
  EXPECT_EQ(read("part/inside.bin"), Values({2, 3}));
  for (const std::string& location :
       std::vector<std::string>{outside, "../outside.bin", "part/../../outside.bin", "link.bin"})
    EXPECT_ERROR(read(location), FileError, "outside the model's folder");
  EXPECT_ERROR(read("absent.bin"), FileError, "'absent.bin', which is missing");
  EXPECT_ERROR(read("part/inside.bin", "8"), FileError, "cut short");
  EXPECT_ERROR(read("part/inside.bin", "-4"), FileError, "not a number");

  // In a hub's cache, both files are links into one folder.
  folder.write("blobs/1",
               model_with_weight(number(field::tensor::dims, 3) + external("location", "weights")));
  std::filesystem::create_symlink(folder.path() + "/blobs/1", folder.path() + "/model/linked.onnx");
  std::filesystem::create_symlink(folder.write("blobs/2", bytes), folder.path() + "/model/weights");
  EXPECT_EQ(values(onnx::load(folder.path() + "/model/linked.onnx")(Fields())), Values({1, 2, 3}));
}

}  // namespace
}  // namespace tare::test
