// Tests the passes that save memory or memory traffic: epilogues, shared sums and recomputing.
#include "support/environment.h"
#include "support/models.h"

namespace tare::test {
namespace {

Tensor whole_numbers(const Shape& shape, DType dtype = float32) {
  return (floor(random_uniform(shape) * 5) - 2).to(dtype);
}

TEST(Epilogues, ChangeNoBitAtAnySizeOrType) {
  if (!default_device().is_cpu()) GTEST_SKIP() << "a GPU has no such pass";
  const auto layer = [](const Tensor& x, const Tensor& w, const Tensor& bias, const Tensor& shortcut) {
    const Tensor product = matmul(x, w);
    return Tensors{tanh((product + bias) * 0.01) + shortcut, product.shape()[-2] % 2 == 0 ? product : bias};
  };
  for (const int threads : {1, 3}) {
    set_thread_count(threads);
    for (const DType dtype : {float32, float64, bfloat16}) {
      for (const auto& [m, k, n] : {std::array{7, 5, 3}, {130, 600, 1043}, {51, 20, 2100}, {9, 30'000, 20}}) {
        const Tensor x = whole_numbers({m, k}, dtype), w = whole_numbers({k, n}, dtype);
        const Tensor bias = whole_numbers({n}, dtype), shortcut = transpose(whole_numbers({n, m}, dtype));
        const auto compiled = compile(layer);
        const Tensors actual = compiled(x, w, bias, shortcut), expected = layer(x, w, bias, shortcut);
        EXPECT_EQ(compiled.recordings().at(0).kernels, m % 2 == 0 ? 2 : 1);
        for (const int i : {0, 1})
          EXPECT_EQ(values(actual[i]), values(expected[i])) << m << " " << to_string(dtype);
      }
    }
  }
}

TEST(Epilogues, FollowABatchOfProducts) {
  const auto scores = [](const Tensor& a, const Tensor& b, const Tensor& bias) {
    return relu(matmul(a, b) + bias) + 1;
  };
  const Tensor a = whole_numbers({5, 33, 70}), b = whole_numbers({5, 70, 41}),
               bias = whole_numbers({5, 1, 41});
  EXPECT_EQ(values(compile(scores)(a, b, bias)), values(scores(a, b, bias)));
}

TEST(SharedSums, ReadTheirTermsOnceOnTheCpuAndWaitForOneAnother) {
  const auto sums = [](const Tensor& x, const Tensor& centre) {
    const Tensor y = relu(x), moved = y - centre, total = sum(moved, 0), again = sum(y, 0);
    return Tensors{total, again, sum(y * moved, 0), sum(y, 1), sum(moved - total, 0)};
  };
  for (const Shape& shape : {Shape{3, 5}, {700, 96}, {9, 1700}}) {
    const Tensor x = whole_numbers(shape), centre = whole_numbers({shape[1]});
    const auto compiled = compile(sums);
    const Tensors actual = compiled(x, centre), expected = sums(x, centre);
    for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_EQ(values(actual[i]), values(expected[i])) << i;
    if (default_device().is_cpu()) {
      EXPECT_EQ(compiled.recordings().at(0).kernels, 3);
    }
  }
}

TEST(Recomputing, NormsAndActivationsAreNotKeptAndNoBitChanges) {
  const auto train = [](bool of_images, const char* disabled) {
    const Variable off("TARE_DISABLE", disabled);
    set_seed(1);
    nn::Sequential model;
    for (int i = 0; i < 8; ++i) {
      model.add(nn::Dense(16, {.use_bias = false}));
      of_images ? model.add(nn::BatchNorm()).add(nn::relu6) : model.add(nn::LayerNorm()).add(nn::gelu);
    }
    const nn::Trainer trainer(model, nn::SGD({.learning_rate = 0.1}), nn::mse);
    const Tensor x = host_normal({1100, 16}, float32);
    trainer.train_on_batch({x, x});
    return std::pair(all_weights(model), trainer.recordings().at(0).arena_bytes.count());
  };
  for (const bool of_images : {true, false}) {
    const auto [weights, arena] = train(of_images, "uploads");
    const auto [kept_weights, kept_arena] = train(of_images, "recompute");
    EXPECT_EQ(weights, kept_weights);
    EXPECT_LT(arena, kept_arena * 3 / 4);
  }
}

TEST(Recomputing, NeverReadsWhatWasOverwrittenSince) {
  const auto late_reader = [](const Tensor& x, const Tensor& w) {
    const Tensor source = matmul(x, w), kept = source * 2;
    Tensor other = matmul(kept, w);
    source.copy_from(other);
    for (int i = 0; i < 4; ++i) other = matmul(other, w);
    return other + kept + source;
  };
  const Tensor x = whole_numbers({5000, 4}), w = whole_numbers({4, 4});
  EXPECT_EQ(values(compile(late_reader)(x, w)), values(late_reader(x, w)));
}

}  // namespace
}  // namespace tare::test
