#include <cmath>
#include <sstream>
#include <thread>

#include "support/expect.h"

namespace tare::test {
namespace {

std::vector<std::string> names(const nn::Module& model) {
  std::vector<std::string> all;
  for (const nn::NamedParameter& named : model.parameters()) all.push_back(named.name);
  return all;
}

Tensor weight(const nn::Module& layer) { return layer.parameters()[0].parameter.value(); }

struct Residual : nn::Module {
  nn::Sequential body =
      add("body", nn::Sequential{nn::Dense(4), nn::relu, nn::Dense(2, {.use_bias = false})});
  nn::Parameter gain = add_parameter("gain", nn::constant(0.5));
  Tensor forward(const Tensor& x) const override { return x + gain({2}) * body(x); }
};

TEST(Module, NamesParametersByTheirPlace) {
  EXPECT_EQ(names(Residual()),
            (std::vector<std::string>{"gain", "body.0.weight", "body.0.bias", "body.2.weight"}));
  const nn::Dense shared(3);
  EXPECT_EQ(names(nn::Sequential{shared, shared}), (std::vector<std::string>{"0.weight", "0.bias"}));
}

TEST(Module, ACopyIsTheSameLayerEvenBeforeItIsBuilt) {
  const nn::Dense dense(3);
  nn::Sequential model;
  nn::Sequential copy = model;
  copy.add(dense);
  EXPECT_ERROR(weight(dense), ValueError, "no shape yet");
  EXPECT_EQ(model(ones({2, 5})).shape(), (Shape{2, 3}));
  EXPECT_EQ(weight(dense).shape(), (Shape{3, 5}));
  EXPECT_TRUE(weight(dense).is(weight(model)));
}

TEST(Module, InitialValuesDependOnTheSeedNotOnTheOrderOfUse) {
  const auto weights = [](std::uint64_t seed, bool reversed) {
    set_seed(seed);
    const std::vector layers{nn::Dense(3), nn::Dense(3)};
    layers[reversed ? 1 : 0](ones({1, 4}));
    random_uniform({reversed ? 5 : 9});
    layers[reversed ? 0 : 1](ones({1, 4}));
    return std::pair(values(weight(layers[0])), values(weight(layers[1])));
  };
  EXPECT_EQ(weights(1, false), weights(1, true));
  EXPECT_NE(weights(1, false), weights(2, false));
  EXPECT_NE(weights(1, false).first, weights(1, false).second);
}

TEST(Module, ThreadsThatMakeTheFirstCallTogetherShareOneWeight) {
  const nn::Dense dense(8);
  std::vector<Values> results(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (Values& result : results) threads.emplace_back([&] { result = values(dense(ones({1, 8}))); });
  }
  EXPECT_EQ(std::ranges::count(results, values(dense(ones({1, 8})))), 4);
}

TEST(Module, SummaryTakesNoMemory) {
  const nn::Sequential model{nn::Conv2D(32, 3), nn::MaxPool2D(2), nn::Flatten(), nn::Dense(1000000)};
  const std::size_t allocations = memory::stats().allocations;
  std::ostringstream table;
  table << model.summary({128, 28, 28, 1});
  EXPECT_EQ(memory::stats().allocations, allocations);
  EXPECT_EQ(table.str(),
            "Layer          Output                Parameters\n"
            "0 (Conv2D)     [128, 26, 26, 32]            320\n"
            "1 (MaxPool2D)  [128, 13, 13, 32]              0\n"
            "2 (Flatten)    [128, 5408]                    0\n"
            "3 (Dense)      [128, 1000000]     5,409,000,000\n"
            "5,409,000,320 parameters, 20.2 GiB\n");
}

TEST(Module, MemoryIsAttributedToLayers) {
  const nn::Sequential model{nn::Dense(256), nn::Dense(2)};
  model(ones({1, 128}));
  const memory::Owner largest = memory::owners().at(0);
  EXPECT_EQ(largest.layer, "0 (Dense)");
  EXPECT_EQ(largest.kind, memory::Kind::parameter);
  EXPECT_EQ(largest.bytes, 129_KiB);
}

TEST(Module, ErrorsNameTheLayer) {
  const nn::Sequential model{Residual()};
  model(ones({1, 2}));
  EXPECT_ERROR(model(ones({1, 3})), ShapeError, "[4, 3]", "[4, 2]", "0.body.0 (Dense)");
  EXPECT_ERROR(model(ones({1, 2}, {float64})), TypeError, "to(float32)", "0.body.0 (Dense)");
  EXPECT_ERROR(nn::Conv2D(1, 3)(ones({28, 28})), ShapeError, "[batch, height, width, channels]");
  EXPECT_ERROR(nn::Dense(0), ValueError, "0 units");
  EXPECT_ERROR(nn::Dropout(1.5), ValueError, "1.5");
}

TEST(Module, RefusesWhatWouldTrainWronglyInSilence) {
  struct Forgetful : nn::Module {
    nn::Dense dense{2};
    Tensor forward(const Tensor& x) const override { return dense(x); }
  };
  EXPECT_ERROR(Forgetful()(ones({1, 2})), ValueError, "not part of the model", "add(");

  struct Clash : Residual {
    nn::Dense again = add("gain", nn::Dense(1));
  };
  EXPECT_ERROR(Clash(), ValueError, "'gain'");

  struct Derived : Residual {};
  const Derived whole;
  EXPECT_ERROR(nn::Layer(static_cast<const Residual&>(whole)), TypeError, "Derived", "Residual");
  nn::Sequential loop;
  EXPECT_ERROR(loop.add(loop), ValueError, "contains");
}

TEST(Layers, DenseAndConvComputeWithTheirWeights) {
  const auto count_up = [](const Shape& shape, const TensorOptions& /*options*/) { return counting(shape); };
  const nn::Dense dense(
      2, {.activation = nn::relu, .kernel_initializer = count_up, .bias_initializer = nn::constant(-4)});
  EXPECT_EQ(values(dense(tensor({1, 2, 0}, {1, 3}))), (Values{0, 7}));
  const nn::Conv2D conv(
      1, {1, 2},
      {.padding = Padding::same, .kernel_initializer = count_up, .bias_initializer = nn::constant(1)});
  EXPECT_EQ(values(conv(tensor({5, 6, 7}, {1, 1, 3, 1}))), (Values{7, 8, 1}));
}

TEST(Layers, InitialisersFillTheirRange) {
  const auto reach = [](const nn::Initializer& initializer) {
    return max(abs(initializer({40, 3, 3, 20}, {}))).item<double>();
  };
  EXPECT_NEAR(reach(nn::glorot_uniform) / std::sqrt(6.0 / (180 + 360)), 0.998, 0.002);
  EXPECT_NEAR(reach(nn::he_uniform) / std::sqrt(6.0 / 180), 0.998, 0.002);
}

TEST(Layers, DropoutActsOnlyOnAThreadThatIsTraining) {
  const nn::Dropout dropout(0.5);
  const auto dropped = [&] { return sum(dropout(ones({1000})) == 0).item<int>(); };
  EXPECT_EQ(dropped(), 0);
  const nn::Training training;
  EXPECT_NEAR(dropped(), 500, 80);
  std::thread([&] { EXPECT_EQ(dropped(), 0); }).join();
}

}  // namespace
}  // namespace tare::test
