
#include <numeric>

#include "support/environment.h"
#include "support/expect.h"

namespace tare::test {
namespace {

template <class Function, class... Arguments>
RecordingInfo recording_of(const Function& function, const Arguments&... arguments) {
  const auto compiled = compile(function);
  compiled(arguments...);
  return compiled.recordings().at(0);
}

TEST(Passes, DeadCodeGoes) {
  const auto wasteful = [](const Tensor& x) { return matmul(matmul(x, x), x), matmul(x, x); };
  EXPECT_EQ(recording_of(wasteful, ones({2, 2})).kernels, 1);
  const Variable off("TARE_DISABLE", "dead_code, slots");
  EXPECT_EQ(recording_of(wasteful, ones({2, 2})).kernels, 3);
}

TEST(Passes, AChainWithBroadcastsViewsAndASumIsOneKernel) {
  const auto chain = [](const Tensor& x, const Tensor& bias) {
    return mean(flatten(tanh(x + bias) * 2, 1) - 1, 0);
  };
  const RecordingInfo fused = recording_of(chain, ones({5, 2, 3}), ones({3}));
  EXPECT_EQ(fused.ops, 5);
  EXPECT_EQ(fused.kernels, 1);
  EXPECT_TRUE(contains(fused.text,
                       {"result", "float32[6] = fused(arg0 float32[5, 2, 3]", "v1 = Tanh(v0)", "summed"}));
  const Variable off("TARE_DISABLE", "fuse,slots");
  EXPECT_EQ(recording_of(chain, ones({5, 2, 3}), ones({3})).kernels, 5);
}

TEST(Passes, BiasAndActivationAreOnePassInPlace) {
  const NoGrad no_grad;
  const Variable off("TARE_DISABLE", "slots");
  const nn::Sequential dense{nn::Dense(64, {.activation = nn::relu}), nn::Dense(1, {.use_bias = false})};
  const RecordingInfo info = recording_of(dense, ones({16, 8}));
  EXPECT_EQ(info.kernels, default_device().is_cpu() ? 2 : 3);
  EXPECT_EQ(info.arena_bytes, Bytes(16 * 64 * 4));
  EXPECT_EQ(recording_of(nn::Conv2D(4, 3, {.activation = nn::relu}), ones({1, 5, 5, 2})).kernels, 2);
  const Variable also("TARE_DISABLE", "slots,in_place,epilogues");
  EXPECT_EQ(recording_of(dense, ones({16, 8})).arena_bytes, Bytes(2 * 16 * 64 * 4));
}

TEST(Passes, ALossAndItsGradientAreOneKernel) {
  const Tensor x = random_normal({5, 37}).set_requires_grad(),
               labels = Tensor::from({0, 36, 2, 2, 9}).to(x.device());
  const auto both = [&, weights = counting({5})] {
    const Tensor losses = cross_entropy(x, labels);
    return Tensors{grad(losses, {x}, {.output_gradient = weights})[0].detach(), losses.detach()};
  };
  const auto compiled = compile(both);
  for (const int i : {0, 1}) EXPECT_EQ(values(compiled()[i]), values(both()[i]));
  EXPECT_TRUE(contains(compiled.recordings().at(0).text, {"cross_entropy_and_gradient"}));
}

TEST(Passes, ManyParametersAreUpdatedByOneKernel) {
  for (const bool batched : {true, false}) {
    const Variable off("TARE_DISABLE", batched ? "slots" : "slots,batch");
    Tensors parameters;
    for (int i = 0; i < 60; ++i) {
      parameters.push_back(zeros({i == 7 ? 70'000 : 1 + i}).set_requires_grad());
      sum(parameters.back() * i).backward();
    }
    const nn::SGD sgd({.learning_rate = 0.5, .momentum = 0.9});
    EXPECT_EQ(recording_of([&] { sgd.step(parameters); }).kernels,
              batched ? 3 : 62);  // One of the kernels checks the gradients.
    for (int i = 0; i < 60; ++i) EXPECT_EQ(values(parameters[i]), Values(parameters[i].elements(), -0.5 * i));
  }
}

TEST(Passes, AnUnknownSwitchIsAnError) {
  const Variable off("TARE_DISABLE", "fusion");
  EXPECT_ERROR(compile([] {})(), ValueError, "TARE_DISABLE", "'fusion'", "recompute, fuse");
}

TEST(Passes, FormulasTooWideForOneKernelAreSplit) {
  Tensors terms;
  for (int i = 0; i < 100; ++i) terms.push_back(full({9}, i));
  const auto total = compile([](const Tensors& x) {
    Tensors squares;
    for (int i = 0; i < 80; ++i) squares.push_back(square(x[1] + i));
    Tensor all = x[0];
    for (const Tensor& term : x) all = all + term;
    for (const Tensor& term : squares) all = all + term;
    return all;
  });
  EXPECT_EQ(values(total(terms)),
            Values(9, 99 * 100 / 2 + 80 * 81 * 161 / 6));  // NOLINT(bugprone-integer-division)
}

TEST(Passes, SumsOfEveryShapeMatchTheirDefinition) {
  const auto middle_sum = compile([](const Tensor& x) { return sum(x + 1, 1); });
  for (const Shape& shape : {Shape{1, 70'001, 1}, Shape{1, 3001, 13}, Shape{3, 20'011, 1}, Shape{2003, 10, 1},
                             Shape{700, 5, 7}, Shape{2, 40, 1031}}) {
    Values expected;
    for (std::int64_t o = 0; o < shape[0]; ++o) {
      for (std::int64_t i = 0; i < shape[2]; ++i) {
        const std::int64_t first = o * shape[1] * shape[2] + i + 1;
        expected.push_back(static_cast<double>(shape[1] * (2 * first + (shape[1] - 1) * shape[2])) / 2);
      }
    }
    EXPECT_EQ(values(middle_sum(counting(shape, float64))), expected) << shape;
  }
}

TEST(Passes, EverySixteenBitValueRoundsAsInEagerOps) {
  std::vector<std::uint16_t> all(1 << 16);
  std::iota(all.begin(), all.end(), 0);
  for (const DType dtype : {float16, bfloat16}) {
    const Tensor x = Tensor::from_memory(all.data(), {std::ssize(all)}, dtype).to(default_device());
    const auto scale = [](const Tensor& y) { return ((y * 1.5) * 0.3).to(float32); };
    const Tensor eager = scale(x);
    const Tensor fused = compile(scale)(x);
    EXPECT_EQ(sum(logical_or(fused == eager, logical_and(isnan(fused), isnan(eager)))).item<int>(), 1 << 16)
        << dtype;
  }
}

}  // namespace
}  // namespace tare::test
