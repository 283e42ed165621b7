// An imported model is an ordinary module.
#include "onnx/graphs.h"
#include "support/replicas.h"

namespace tare::test {
namespace {

using Strings = std::vector<std::string>;

/// Adds a classifier as PyTorch would export it: convolution, BatchNorm, a residual, pooling, Dropout, and a
/// Linear layer after a view.
void add_classifier(GraphFile& g) {
  g.input("images", {-1, 3, 6, 6}).weight("conv.weight", {4, 3, 3, 3}).weight("conv.bias", {4});
  g.weight("bn.weight", {4})
      .weight("bn.bias", {4})
      .weight("bn.running_mean", {4})
      .weight("bn.running_var", 1 + random_uniform({4}));
  g.weight("inner.weight", {4, 4, 1, 1})
      .weight("fc.weight", {5, 16})
      .weight("fc.bias", {5})
      .number("rate", 0.25)
      .list("rest", {-1});
  g.node("a", "Conv", {"images", "conv.weight", "conv.bias"});
  g.node("b", "BatchNormalization", {"a", "bn.weight", "bn.bias", "bn.running_mean", "bn.running_var"});
  g.node("c", "Relu", {"b"}).node("d", "Conv", {"c", "inner.weight"}).node("e", "Add", {"d", "c"});
  g.node("features", "MaxPool", {"e"},
         {attribute("kernel_shape", Integers{2, 2}), attribute("strides", Integers{2, 2})});
  g.node("batch", "Shape", {"features"}, {attribute("end", 1)})
      .node("shape", "Concat", {"batch", "rest"}, {attribute("axis", std::int64_t{0})});
  g.node("flat", "Reshape", {"features", "shape"}).node("dropped", "Dropout", {"flat", "rate"});
  g.node("logits", "Gemm", {"dropped", "fc.weight", "fc.bias"}, {attribute("transB", 1)});
}

/// The classifier of add_classifier(), built from Tare's layers with the same names.
struct Classifier : nn::Module {
  nn::Conv2D conv = add("conv", nn::Conv2D(4, 3)),
             inner = add("inner", nn::Conv2D(4, 1, {.use_bias = false}));
  nn::BatchNorm bn = add("bn", nn::BatchNorm({.momentum = 0.9, .epsilon = 1e-5}));
  nn::Dense fc = add("fc", nn::Dense(5));
  nn::Dropout drop = add("drop", nn::Dropout(0.25));

  Tensor forward(const Tensor& images) const override {
    const Tensor c = relu(bn(conv(transpose(images, {0, 2, 3, 1}))));
    return fc(drop(flatten(transpose(max_pool2d(inner(c) + c, 2), {0, 3, 1, 2}), 1)));
  }
};

class OnnxImport : public testing::Test {
 protected:
  OnnxImport() { add_classifier(graph); }

  /// Returns the model's outputs after three training steps.
  Tensor trained(const nn::Layer& model, const nn::TrainerOptions& options = {}) const {
    set_seed(1);
    nn::TrainerOptions exact = options;
    exact.precision = PrecisionPolicy::full;
    const nn::Trainer trainer(model, nn::SGD({.learning_rate = 0.1}), nn::cross_entropy, exact);
    for (int step = 0; step < 3; ++step) trainer.train_on_batch({images, labels});
    for (const RecordingInfo& recording : trainer.recordings()) kernels = recording.text;
    return nn::predict(*model, images);
  }

  const PrecisionScope precision{PrecisionPolicy::full};
  GraphFile graph;
  Tensor images = random_normal({6, 3, 6, 6}).to(Device::cpu()),
         labels = Tensor::from<std::int64_t>({0, 1, 2, 3, 4, 0});
  mutable std::string kernels;
};

TEST_F(OnnxImport, HasTheNamesOfItsInitializers) {
  const onnx::Model model = graph.load();
  EXPECT_EQ(names_in(model.parameters()), Strings({"bn.bias", "bn.weight", "conv.bias", "conv.weight",
                                                   "fc.bias", "fc.weight", "inner.weight"}));
  EXPECT_EQ(names_in(model.buffers()), Strings({"bn.running_mean", "bn.running_var"}));
  EXPECT_EQ(model.outputs(), Strings{"logits"});
  EXPECT_EQ(model.inputs()[0].shape, Shape({-1, 3, 6, 6}));
  const nn::Summary summary = model.summary({-1, 3, 6, 6});
  EXPECT_EQ(summary.parameters, 112 + 8 + 16 + 85);
  EXPECT_EQ(summary.rows.size(), 4);
}

TEST_F(OnnxImport, TrainsAsTheSameLayersOfOursDoAndWithNoMoreKernels) {
  const onnx::Model model = graph.load();
  const Classifier own;
  nn::save(model, graph.folder.path() + "/weights.safetensors");
  nn::load(own, graph.folder.path() + "/weights.safetensors");
  EXPECT_TRUE(is_close(nn::predict(model, images), nn::predict(own, images)));
  const Tensor expected = trained(own);
  const auto own_kernels = std::ranges::count(kernels, '\n');
  EXPECT_TRUE(is_close(trained(model), expected));
  EXPECT_GT(own_kernels, 10);
  EXPECT_LE(std::ranges::count(kernels, '\n'), own_kernels);
}

TEST_F(OnnxImport, GivesTheSameOnReplicas) {
  const Tensor expected = trained(graph.load());
  for (const int replicas : replica_counts({2, 4, 8})) {
    EXPECT_TRUE(is_close(trained(graph.load(), {.strategy = mirrored(replicas)}), expected));
  }
}

TEST_F(OnnxImport, AFrozenBatchNormKeepsItsStatistics) {
  const onnx::Model model = graph.load();
  model.freeze("bn");
  model.freeze("conv.weight");
  trained(model);
  EXPECT_TRUE(is_close(model.buffers()[0].parameter.value(), graph["bn.running_mean"]));
  for (const auto& [name, parameter] : model.parameters()) {
    const Tensor value =
        parameter.value().rank() == 4 ? transpose(parameter.value(), {0, 3, 1, 2}) : parameter.value();
    EXPECT_EQ(static_cast<bool>(is_close(value, graph[name])),
              name.starts_with("bn") || name == "conv.weight")
        << name;
  }
}

TEST_F(OnnxImport, TakesAdapters) {
  const onnx::Model model = graph.load();
  const Tensor before = nn::predict(model, images);
  nn::add_lora(model, {.rank = 2, .targets = {"fc"}});
  const Tensor after = trained(model);
  EXPECT_FALSE(is_close(after, before));
  nn::merge_lora(model);
  EXPECT_TRUE(is_close(nn::predict(model, images), after));
}

TEST_F(OnnxImport, IsPlannedAndResumesFromACheckpoint) {
  const auto fit = [&](std::int64_t epochs, const std::string& folder) {
    set_seed(2);
    const onnx::Model model = graph.load();
    const nn::Trainer trainer(model, nn::Adam(), nn::cross_entropy);
    EXPECT_GT(trainer.plan(data::Batch{images, labels}).predicted_bytes, Bytes(221 * 4 * 4));
    trainer.fit(images, labels,
                {.epochs = epochs, .batch_size = 4, .checkpoints = {.folder = graph.folder.path() + folder}});
    return values(nn::predict(model, images));
  };
  fit(1, "/broken");
  EXPECT_EQ(fit(3, "/broken"), fit(3, "/whole"));
}

TEST_F(OnnxImport, IsCutAtANamedValueAndTakesANewHead) {
  graph.node("beyond", "Det", {"logits"});
  const onnx::Model body = graph.load({.outputs = {"features"}, .channels_last = true});
  EXPECT_EQ(body.parameters().size(), 5);
  const Tensor first = graph.load({.outputs = {"features"}})(images.to(default_device()));
  images = transpose(images, {0, 2, 3, 1});
  EXPECT_TRUE(is_close(body(images.to(default_device())), transpose(first, {0, 2, 3, 1})));
  EXPECT_EQ(trained(nn::Sequential{body, nn::GlobalAveragePool(), nn::Dense(7)}).shape(), Shape({6, 7}));
  EXPECT_ERROR(graph.load({.outputs = {"feature"}}), ValueError, "no value named 'feature'", "features");
}

TEST_F(OnnxImport, SaysWhatIsWrongWithAnInput) {
  const onnx::Model model = graph.load();
  EXPECT_ERROR(model(zeros({2, 6, 6, 3})), ShapeError, "'images' is [2, 6, 6, 3]", "takes [n, 3, 6, 6]",
               "channels_last");
  EXPECT_ERROR(model(zeros({2, 3, 6, 6}, {uint8})), TypeError, "uint8", "takes float32");
  EXPECT_ERROR(model(Fields{{"a", images}, {"b", images}}), ValueError, "the graph takes 'images'");
  (*graph.file.graph.inputs[0].shape)[0] = {1};
  EXPECT_ERROR(graph.load()(zeros({2, 3, 6, 6})), ShapeError, "one batch size", "dynamic");
  graph.file.graph.inputs[0].shape.reset();
  EXPECT_ERROR(graph.load()(zeros({2, 2, 6, 6})), ShapeError, "2 channels", "in layer a/Conv");
}

TEST(OnnxWeights, ConstantsAndSettingsAreNotTrained) {
  GraphFile g;
  g.input("x", {-1, 2, 2, 3}).weight("scales", Tensor::from({1.0F, 1.0F, 2.0F, 1.0F})).number("half", 0.5);
  g.weight("W", {3, 2}).weight("B", {2}).weight("gain", {2, 1, 1});
  g.node("a", "Resize", {"x", "", "scales"}).node("b", "Mul", {"a", "half"}).node("c", "MatMul", {"b", "W"});
  g.node("d", "Add", {"B", "c"}).node("e", "Mul", {"d", "gain"});
  const onnx::Model model = g.load();
  EXPECT_EQ(names_in(model.parameters()), Strings({"B", "W", "gain"}));
  const Tensor x = random_normal({2, 2, 2, 3});
  EXPECT_TRUE(is_close(model(x), (matmul(repeat(x, 2, 2) * 0.5, g["W"]) + g["B"]) * g["gain"]));
}

TEST(OnnxWeights, ThoseThatPyTorchMergedForBeingEqualAreSeparateAgain) {
  GraphFile legacy(17, "pytorch");
  legacy.input("x", {-1, 2}).weight("a.bias", zeros({2})).node("b.bias", "Identity", {"a.bias"});
  legacy.node("y", "Add", {"x", "a.bias"}).node("z", "Add", {"y", "b.bias"});
  EXPECT_EQ(names_in(legacy.load().parameters()), Strings({"a.bias", "b.bias"}));
}

TEST(OnnxWeights, AnOutputLayerIsTiedToItsEmbeddingAgain) {
  GraphFile g(17, "pytorch");
  g.input("ids", {-1, 3}, int64)
      .weight("words.weight", {5, 2})
      .weight("onnx::MatMul_9", transpose(g["words.weight"]));
  g.weight("onnx::MatMul_8", {2, 2}).node("words", "Gather", {"words.weight", "ids"});
  g.node("inner", "MatMul", {"words", "onnx::MatMul_8"}).node("head", "MatMul", {"inner", "onnx::MatMul_9"});
  const onnx::Model model = g.load();
  EXPECT_EQ(model.parameters()[0].name, "words.weight");
  EXPECT_EQ(names_in(model.parameters()), Strings({"inner.weight", "words.weight"}));
  nn::add_lora(model);
  EXPECT_EQ(nn::lora_of(model)->targets, Strings{"inner"});
}

TEST(OnnxWeights, PyTorchsNotesTellParametersFromBuffersAndConstants) {
  GraphFile g(18, "pytorch");
  g.file.graph.torch_signature =
      "p_a_bias: PARAMETER target='a.bias'\np_b_bias: PARAMETER target='b.bias'\np_gain: PARAMETER "
      "target='gain'\n"
      "b_table: BUFFER target='table' persistent=True\n";
  g.file.graph.folded_from = {{"val_1", "['gain', 'val_0']"}, {"val_3", "['val_2']"}};
  g.input("x", {-1, 2})
      .weight("a.bias", zeros({2}))
      .weight("table", {2})
      .weight("val_1", {1, 2})
      .weight("val_3", {2});
  g.node("a", "Add", {"x", "a.bias"}).file.graph.nodes.back().torch_call =
      "(args = (%x, %p_a_bias), kwargs = {})";
  g.node("b", "Add", {"a", "a.bias"}).file.graph.nodes.back().torch_call =
      "(args = (%a, %p_b_bias), kwargs = {})";
  g.node("y", "Sum", {"b", "table", "val_1", "val_3"});
  const onnx::Model model = g.load();
  EXPECT_EQ(names_in(model.parameters()), Strings({"a.bias", "b.bias", "gain"}));
  EXPECT_EQ(names_in(model.buffers()), Strings{"table"});
}

TEST(OnnxWeights, KerasLayersThatStartAlikeAreSeparateAndOneBiasIsTrained) {
  GraphFile g(15, "tf2onnx");
  g.input("x", {-1, 2}).weight("a/mul:0", ones({2})).weight("shared:0", {2}).weight("head/kernel:0", {2, 1});
  g.weight("const_fold_opt__1", {1}).weight("const_fold_opt__2", {1, 1});
  g.node("a", "Mul", {"x", "a/mul:0"})
      .node("b", "Mul", {"a", "a/mul:0"})
      .node("c", "Mul", {"b", "shared:0"})
      .node("d", "Mul", {"c", "shared:0"});
  g.node("head", "MatMul", {"d", "head/kernel:0"})
      .node("e", "Add", {"head", "const_fold_opt__1"})
      .node("f", "Max", {"e", "const_fold_opt__2"});
  EXPECT_EQ(names_in(g.load().parameters()),
            Strings({"a.weight", "b.weight", "c.weight", "head.bias", "head.weight"}));
}

TEST(OnnxWeights, A16BitGraphIsWidenedOnRequest) {
  GraphFile g;
  g.input("x", {-1, 2}, float16)
      .weight("w", random_uniform({2, 2}).to(float16))
      .weight("half", full({}, 0.5, {float16}));
  g.node("a", "MatMul", {"x", "w"})
      .node("b", "Cast", {"a"}, {attribute("to", 10)})
      .node("c", "Mul", {"b", "half"});
  const Tensor x = random_normal({3, 2});
  EXPECT_EQ(g.load()(x.to(float16)).dtype(), float16);
  EXPECT_TRUE(is_close(g.load({.widen = true})(x), matmul(x, g["w"].to(float32)) / 2));
}

TEST(OnnxReplicas, WhatIsSpreadOverTheBatchHasItsSamples) {
  NEEDS_REPLICAS(2);
  const auto loss = [](const std::string& last, int replicas) {
    GraphFile g;
    g.input("x", {-1, 1}).weight("w", ones({1})).number("one", 1).weight("axis", full({}, 0, {int64}));
    g.node("shape", "Shape", {"x"})
        .node("ones", "Expand", {"one", "shape"})
        .node("counts", "CumSum", {"ones", "axis"});
    g.node("scaled", "Mul", {"x", "w"}).node("y", "Add", {"scaled", last});
    const nn::Trainer trainer(g.load(), nn::SGD(), nn::mse, {.strategy = mirrored(replicas)});
    return trainer.train_on_batch({zeros({4, 1}), zeros({4, 1})})["loss"];
  };
  EXPECT_EQ(loss("ones", 2), 1);
  EXPECT_EQ(loss("counts", 1), 7.5);
  EXPECT_ERROR(loss("counts", 2), ValueError, "would mix the samples");
}

TEST(OnnxWeights, ALayerThatIsCalledTwiceHasOneSetOfWeights) {
  GraphFile g;
  g.input("x", {-1, 2}).weight("onnx::MatMul_7", {2, 2}).weight("cell.bias", {2});
  g.node("a", "MatMul", {"x", "onnx::MatMul_7"}).node("b", "Add", {"a", "cell.bias"});
  g.node("c", "MatMul", {"b", "onnx::MatMul_7"}).node("d", "Add", {"c", "cell.bias"});
  EXPECT_EQ(names_in(g.load().parameters()), Strings({"cell.bias", "cell.weight"}));
}

TEST(OnnxLayout, AnyReshapeOfATransposedValueKeepsItsElementsInOrder) {
  const Tensor x = counting({2, 1, 6, 4});
  std::vector<int> order{0, 1, 2, 3};
  do {
    for (const Shape& to : std::vector<Shape>{
             {48}, {2, 24}, {12, 4}, {1, 2, 3, 2, 4}, {4, 12, 1}, {8, 6}, {6, 1, 8}, {2, 2, 2, 6}}) {
      GraphFile g;
      g.input("x", x.shape()).list("shape", {to.begin(), to.end()});
      g.node("t", "Transpose", {"x"}, {attribute("perm", Integers(order.begin(), order.end()))})
          .node("y", "Reshape", {"t", "shape"});
      ASSERT_TRUE(is_close(g.load()(x), reshape(transpose(x, order), to)));
    }
  } while (std::ranges::next_permutation(order).found);
}

}  // namespace
}  // namespace tare::test
