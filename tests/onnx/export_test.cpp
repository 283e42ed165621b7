#include <filesystem>

#include "format/graph.h"
#include "onnx/zoo.h"
#include "support/expect.h"
#include "support/files.h"
#include "support/replicas.h"

namespace tare::test {
namespace {

void expect_same_outputs(const Fields& actual, const Fields& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (auto a = actual.begin(), e = expected.begin(); a != actual.end(); ++a, ++e) {
    SCOPED_TRACE(e->name);
    ASSERT_EQ(a->tensor.shape(), e->tensor.shape());
    EXPECT_EQ(a->tensor.dtype(), e->tensor.dtype());
    ASSERT_EQ(a->tensor.lengths().defined(), e->tensor.lengths().defined());
    if (e->tensor.lengths().defined()) {
      EXPECT_EQ(values(a->tensor.lengths()), values(e->tensor.lengths()));
    }
    const Values wanted =
        values(e->tensor.lengths().defined() ? with_lengths(e->tensor, e->tensor.lengths()) : e->tensor);
    EXPECT_TRUE(near(values(a->tensor), wanted, tolerance_for(wanted, float32, 300)));
  }
}

std::vector<std::string> types_in(const std::string& path) {
  std::vector<std::string> types;
  for (const onnx::Node& node : onnx::read_onnx(path).graph.nodes) {
    if (node.type != "Constant") types.push_back(node.type);
  }
  return types;
}

class OnnxRoundTrip : public testing::TestWithParam<std::size_t> {};

TEST_P(OnnxRoundTrip, GivesTheSameAtOtherSizes) {
  const Exportable entry = zoo()[GetParam()];
  const PrecisionScope exact(PrecisionPolicy::full);
  const Folder folder;
  const nn::Layer model = used_model(entry);
  onnx::save(model, entry.inputs(2, 8), folder.path() + "/first.onnx", entry.options);
  const onnx::Model imported = onnx::load(folder.path() + "/first.onnx");
  const NoGrad no_grad;
  for (const auto& [batch, length] : {std::pair(1, 4), {5, 13}, {3, 22}}) {
    const Fields inputs = entry.inputs(batch, length);
    expect_same_outputs(imported(inputs), model(inputs));
  }
  onnx::save(imported, entry.inputs(2, 8), folder.path() + "/second.onnx");
  const Fields inputs = entry.inputs(3, 8);
  expect_same_outputs(onnx::load(folder.path() + "/second.onnx")(inputs), model(inputs));
}

INSTANTIATE_TEST_SUITE_P(Zoo, OnnxRoundTrip, testing::Range<std::size_t>(0, zoo().size()),
                         [](const auto& info) { return zoo()[info.param].name; });

TEST(OnnxExport, AModelOfPaddedSequencesTrainsOnAfterAnImportAsItWouldHave) {
  const Folder folder;
  const Tensor ids = with_lengths(random_integers({5, 9}, 0, 20), some_lengths(5, 9)).to(Device::cpu());
  const data::Batch batch{ids, with_lengths(random_integers({5, 9}, 0, 3), ids.lengths()).to(Device::cpu())};
  const auto trained = [&](const nn::Layer& model, int replicas) {
    const nn::Trainer trainer(model, nn::SGD({.learning_rate = 0.5}), nn::cross_entropy,
                              {.strategy = mirrored(replicas), .precision = PrecisionPolicy::full});
    for (int step = 0; step < 2; ++step) trainer.train_on_batch(batch);
    return trainer.predict(ids);
  };
  const nn::Sequential own{nn::Embedding(20, 6),
                           nn::LSTM(4, {.bidirectional = true, .return_sequences = true}), nn::Dense(3)};
  onnx::save(own, ids, folder.path() + "/model.onnx");
  const Fields expected = trained(own, 1);
  for (const int replicas : replica_counts({1, 2}))
    expect_same_outputs(trained(onnx::load(folder.path() + "/model.onnx"), replicas), expected);
}

TEST(OnnxExport, WritesTheLayersUnderTheirNamesWithoutTransposesBetweenThem) {
  const Folder folder;
  const std::string path = folder.path() + "/model.onnx";
  onnx::save(nn::Sequential{nn::Conv2D(4, 3), nn::BatchNorm(), nn::relu, nn::MaxPool2D(2), nn::Conv2D(5, 3),
                            nn::GlobalAveragePool(), nn::Dropout(0.1), nn::Dense(2)},
             placeholder({1, 12, 12, 3}), path);

  EXPECT_EQ(std::ranges::count(types_in(path), "Transpose"), 1);
  const onnx::Graph graph = onnx::read_onnx(path).graph;
  EXPECT_EQ(graph.initializers[0].name, "0.weight");
  EXPECT_EQ(graph.initializers[0].shape, Shape({4, 3, 3, 3}));
  EXPECT_EQ(std::ranges::count(graph.nodes, "1/BatchNormalization", &onnx::Node::name), 1);
  EXPECT_EQ((*graph.inputs[0].shape)[0].symbol, "batch");
  EXPECT_EQ((*graph.outputs[0].shape)[0].symbol, "batch");
  EXPECT_EQ(onnx::load(path).buffers().size(), 2);
}

TEST(OnnxExport, ATiedWeightIsStoredOnceAndStaysTied) {
  const Folder folder;
  const SmallTransformer model;
  onnx::save(model, placeholder({2, 5}, int64), folder.path() + "/model.onnx");
  const auto names = [](const nn::Module& of) {
    std::set<std::string> all;
    for (const nn::NamedParameter& named : of.parameters()) all.insert(named.name);
    return all;
  };
  EXPECT_EQ(names(onnx::load(folder.path() + "/model.onnx")), names(model));
}

TEST(OnnxExport, AdaptersAndRoundedWeightsAreExported) {
  const Folder folder;
  const nn::Sequential model{nn::Embedding(9, 64), nn::Dense(64), nn::relu, nn::Dense(3)};
  const Tensor ids = random_integers({3, 4}, 0, 9);
  const NoGrad no_grad;
  model(ids);
  nn::add_lora(model, {.rank = 2});
  for (const auto& [name, parameter] : model.parameters()) {
    if (name.find("lora_B") != std::string::npos) parameter.value() += 0.5;
  }
  nn::quantize(model);
  onnx::save(model, ids, folder.path() + "/model.onnx");
  expect_same_outputs(onnx::load(folder.path() + "/model.onnx")(ids), model(ids));
}

TEST(OnnxExport, ALengthThatTheModelFixesIsStatedInTheFile) {
  const Folder folder;
  const std::string path = folder.path() + "/model.onnx";
  const nn::Lambda unrolled([](const Tensor& x) {
    Tensor total = select(x, 1, 0);
    for (std::int64_t t = 1; t < x.shape()[1]; ++t) total = tanh(total + select(x, 1, t));
    return total;
  });
  const nn::Lambda from_host([](const Tensor& x) {
    return x * Tensor::from(std::vector<float>(x.shape()[1], 2), {x.shape()[1], 1}).to(x.device());
  });
  for (const nn::Layer& model :
       std::vector<nn::Layer>{nn::Sequential{nn::Flatten(), nn::Dense(2)}, unrolled, from_host}) {
    onnx::save(model, placeholder({2, 6, 3}), path);
    EXPECT_EQ(onnx::load(path).inputs()[0].shape, Shape({-1, 6, 3}));
    EXPECT_ERROR(onnx::save(model, placeholder({2, 6, 3}), path, {{{{"input", {{1, "time"}}}}}}), ValueError,
                 "inputs of any size");
  }
}

TEST(OnnxExport, NoLengthIsSymbolicUnlessTheFileIsRightForAll) {
  using Code = Tensor (*)(const Tensor& x);
  const std::vector<std::pair<Code, bool>> cases{
      {[](const Tensor& x) { return slice(x, 1, {.stop = 8192}); }, true},
      {[](const Tensor& x) { return slice(x, 1, {.stop = -1, .step = 16}); }, true},
      {[](const Tensor& x) { return split(x, {5000}, 1)[0]; }, true},
      {[](const Tensor& x) { return pad(x, {{}, {0, (4 - x.shape()[1] % 4) % 4}, {}}); }, true},
      {[](const Tensor& x) { return x * ((x.shape()[1] + 255) / 256); }, false},
      {[](const Tensor& x) { return cumsum(x, x.shape()[1] > 16 ? 1 : 2); }, false},
      {[](const Tensor& x) { return x.shape()[1] > 1 ? tanh(x) : x; }, false}};
  const Folder folder;
  for (const auto& [code, is_symbolic] : cases) {
    onnx::save(nn::Lambda(code), placeholder({2, 10, 3}), folder.path() + "/model.onnx");
    const onnx::Model model = onnx::load(folder.path() + "/model.onnx");
    ASSERT_EQ(model.inputs()[0].shape, Shape({-1, is_symbolic ? -1 : 10, 3}));
    for (const std::int64_t length : is_symbolic ? std::vector{1, 17, 300, 9000} : std::vector{10})
      expect_same_outputs(model(counting({1, length, 3})), code(counting({1, length, 3})));
  }
}

TEST(OnnxExport, RefusesWhatHasNoOnnxFormByNameAndKeepsTheOldFile) {
  const Folder folder;
  const std::string path = folder.write("model.onnx", "old");
  const Tensor x = placeholder({2, 8});
  const nn::Sequential special{nn::Dense(8),
                               nn::Lambda([](const Tensor& y) { return lgamma(y) + sum(rfft(y)); })};
  EXPECT_ERROR(onnx::save(special, x, path), ValueError, "no ONNX equivalent", "lgamma, in 1 (Lambda)",
               "fft");
  const nn::Lambda reads([](const Tensor& y) { return y * sum(y).item<double>(); });
  EXPECT_ERROR(onnx::save(reads, x, path), RecordingError, "cannot be traced", "reads the values");
  EXPECT_ERROR(onnx::save(nn::Sequential{nn::GRU(2, {.stateful = true})}, placeholder({2, 3, 4}), path),
               ValueError, "stateful");
  EXPECT_ERROR(onnx::save(special, placeholder({2, 9}), path), ShapeError, "built for another input");
  EXPECT_ERROR(onnx::save(special, x, path, {{{{"x", {{0, "n"}}}}}}), ValueError,
               "'x', which is not an input");
  EXPECT_EQ(folder.read("model.onnx"), "old");
}

TEST(OnnxExport, LargeWeightsGoToASecondFile) {
  const Folder folder;
  const nn::Dense model(3);
  const Tensor x = counting({2, 5});
  onnx::save(model, x, folder.path() + "/small.onnx");
  onnx::File file = onnx::read_onnx(folder.path() + "/small.onnx");
  for (onnx::StoredTensor& tensor : file.graph.initializers) tensor.values = tensor.read();
  onnx::write_onnx(file, folder.path() + "/large.onnx", 10);
  EXPECT_EQ(folder.read("large.onnx.data").size(), 18 * sizeof(float));
  expect_same_outputs(onnx::load(folder.path() + "/large.onnx")(x), model(x));
}

}  // namespace
}  // namespace tare::test
