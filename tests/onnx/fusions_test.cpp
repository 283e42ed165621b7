// Tests that decomposed ops are fused, and that each fused op gives the same result as the original nodes.
#include <numbers>

#include "onnx/graphs.h"

namespace tare::test {
namespace {

/// Compares the fused graph with an unfused one. Requesting `inner` as an output prevents the fusion.
void expect_fused_as(const std::string& kernel, GraphFile& graph, const Fields& inputs,
                     const std::string& inner, bool fuses = true) {
  const PrecisionScope exact(PrecisionPolicy::full);
  const std::string output = graph.file.graph.nodes.back().outputs[0];
  const onnx::Model fused = graph.load(), parts = graph.load({.outputs = {output, inner}});
  const auto step = compile([&] {
    const Tensor y = fused(inputs);
    sum(square(y)).backward();
    return y;
  });
  const Tensor expected = parts(inputs)[output];
  sum(square(expected)).backward();
  EXPECT_TRUE(is_close(step(), expected));
  const std::string kernels = step.recordings().at(0).text;
  EXPECT_EQ(kernels.find(kernel) != std::string::npos, fuses) << kernels;
  ASSERT_EQ(names_in(fused.parameters()), names_in(parts.parameters()));
  for (const auto& [name, parameter] : fused.parameters()) {
    const std::vector<nn::NamedParameter> others = parts.parameters();
    EXPECT_TRUE(
        is_close(parameter.value().grad(),
                 std::ranges::find(others, name, &nn::NamedParameter::name)->parameter.value().grad()))
        << name;
  }
}

void add_layer_norm(GraphFile& g, std::int64_t axis, const Shape& weights) {
  const std::vector along{attribute("axes", Integers{axis})};
  g.input("x", {-1, 4, 6}).weight("w", weights).weight("b", weights).number("two", 2).number("epsilon", 1e-3);
  g.node("mean", "ReduceMean", {"x"}, along)
      .node("centred", "Sub", {"x", "mean"})
      .node("squares", "Pow", {"centred", "two"});
  g.node("variance", "ReduceMean", {"squares"}, along)
      .node("sum", "Add", {"variance", "epsilon"})
      .node("deviation", "Sqrt", {"sum"});
  g.node("normal", "Div", {"centred", "deviation"})
      .node("scaled", "Mul", {"w", "normal"})
      .node("y", "Add", {"scaled", "b"});
}

TEST(OnnxFusion, LayerNormAlongAnyAxis) {
  GraphFile last, middle, other_weights;
  add_layer_norm(last, -1, {6});
  add_layer_norm(middle, 1, {4, 1});
  add_layer_norm(other_weights, 1, {6});
  const Tensor x = random_normal({3, 4, 6});
  expect_fused_as("layer_norm", last, x, "mean");
  expect_fused_as("layer_norm", middle, x, "mean");
  expect_fused_as("layer_norm", other_weights, x, "mean", false);
}

TEST(OnnxFusion, RmsNorm) {
  GraphFile g(18);
  g.input("x", {-1, 6}).weight("w", {6}).number("epsilon", 1e-3).list("axes", {-1});
  g.node("squares", "Mul", {"x", "x"})
      .node("mean", "ReduceMean", {"squares", "axes"})
      .node("sum", "Add", {"mean", "epsilon"});
  g.node("root", "Sqrt", {"sum"})
      .node("factor", "Reciprocal", {"root"})
      .node("normal", "Mul", {"x", "factor"})
      .node("y", "Mul", {"normal", "w"});
  expect_fused_as("rms_norm", g, random_normal({3, 6}), "mean");
}

TEST(OnnxFusion, Gelu) {
  GraphFile g;
  g.input("x", {-1, 6})
      .weight("w", {6})
      .number("root", std::numbers::sqrt2)
      .number("one", 1)
      .number("half", 0.5);
  g.node("h", "Add", {"x", "w"})
      .node("a", "Div", {"h", "root"})
      .node("b", "Erf", {"a"})
      .node("c", "Add", {"b", "one"});
  g.node("d", "Mul", {"h", "c"}).node("y", "Mul", {"d", "half"});
  expect_fused_as("Gelu", g, random_normal({3, 6}), "b");
}

TEST(OnnxFusion, StochasticDepthActsOnlyInTraining) {
  GraphFile g;
  g.input("x", {-1})
      .number("kept", 0.5)
      .node("draw", "RandomUniformLike", {"x"})
      .node("below", "Less", {"draw", "kept"});
  g.node("mask", "Cast", {"below"}, {attribute("to", 1)})
      .node("factor", "Div", {"mask", "kept"})
      .node("y", "Mul", {"x", "factor"});
  const onnx::Model model = g.load();
  EXPECT_EQ(values(model(ones({64}))), Values(64, 1));
  const nn::Training training;
  const Values dropped = values(model(ones({64})));
  EXPECT_EQ(std::set(dropped.begin(), dropped.end()), std::set<double>({0, 2}));
}

/// `masking` must add the nodes that compute the value "masked" from the value "scaled".
void add_attention(GraphFile& g, std::int64_t axis, const std::function<void()>& masking) {
  g.input("x", {-1, 5, 2, 4})
      .input("shown", {-1, 1, 1, 5}, boolean)
      .weight("w", {4})
      .number("root", 2)
      .number("zero", 0);
  g.node("h", "Mul", {"x", "w"}).node("q", "Transpose", {"h"}, {attribute("perm", Integers{0, 2, 1, 3})});
  g.node("k", "Transpose", {"x"}, {attribute("perm", Integers{0, 2, 3, 1})})
      .node("scores", "MatMul", {"q", "k"});
  g.node("scaled", "Div", {"scores", "root"});
  masking();
  g.node("weights", "Softmax", {"masked"}, {attribute("axis", axis)}).node("y", "MatMul", {"weights", "q"});
}

TEST(OnnxFusion, AttentionWithABiasOrAMask) {
  // The second sample hides everything, which a finite filler turns into equal weights.
  const Fields inputs{{"x", random_normal({2, 5, 2, 4})},
                      {"shown", tensor({1, 1, 0, 1, 0, 0, 0, 0, 0, 0}, {2, 1, 1, 5}, boolean)}};
  for (const auto& [filler, axis, fuses] :
       {std::tuple(-3.4028234e38, 3, true), {-3.4028234e38, 2, false}, {-1.0, -1, false}}) {
    GraphFile masked;
    add_attention(masked, axis, [&] {
      masked.number("filler", filler).node("masked", "Where", {"shown", "scaled", "filler"});
    });
    const NoGrad no_grad;
    const PrecisionScope exact(PrecisionPolicy::full);
    const auto step = compile([model = masked.load(), &inputs] { return Tensor(model(inputs)); });
    EXPECT_TRUE(is_close(step(), masked.load({.outputs = {"y", "scores"}})(inputs)["y"]));
    EXPECT_EQ(step.recordings().at(0).text.find("attention") != std::string::npos, fuses);
  }
  GraphFile filled;
  add_attention(filled, -1, [&] {
    filled.number("filler", -1e9).node("masked", "Where", {"shown", "scaled", "filler"});
  });
  expect_fused_as("attention", filled, inputs, "scores");
  GraphFile biased;
  add_attention(biased, -1, [&] {
    biased.number("filler", -4)
        .node("bias", "Where", {"shown", "zero", "filler"})
        .node("masked", "Add", {"bias", "scaled"});
  });
  expect_fused_as("attention", biased, inputs, "scores");
}

}  // namespace
}  // namespace tare::test
