// The memory guarantees hold for seeded random models under random limits.
#include <random>

#include "support/memory.h"

namespace tare::test {
namespace {

using Random = std::mt19937;

int between(Random& random, int least, int most) {
  return least + static_cast<int>(random() % (most - least + 1));
}

struct Branches : nn::Module {
  Branches(const nn::Sequential& first, const nn::Sequential& second)
      : a(add("a", first)), b(add("b", second)) {}
  Tensor forward(const Tensor& x) const override { return concat({a(x), b(x), x}, -1); }
  nn::Sequential a, b;
};

/// Returns random layers that change only the size of the last axis.
nn::Sequential random_layers(Random& random, bool has_images, int count) {
  nn::Sequential layers;
  for (int i = 0; i < count; ++i) {
    const int width = between(random, 2, 10);
    switch (random() % 9) {
      case 0: layers.add(nn::Dropout(0.25)); break;
      case 1: layers.add(nn::LayerNorm({.dtype = float64})); break;
      case 2:
        random() % 2 == 0 ? layers.add(nn::BatchNorm({.dtype = float64})) : layers.add(nn::sigmoid);
        break;
      case 3: {
        const nn::Sequential first = random_layers(random, has_images, count / 3);
        layers.add(Branches(first, random_layers(random, has_images, 1)));
        break;
      }
      case 4:
      case 5:
        has_images ? layers.add(wide_conv(width))
                   : layers.add(nn::GRU(width, {.return_sequences = true, .dtype = float64}));
        break;
      default: layers.add(wide_dense(width));
    }
  }
  return layers;
}

struct Case {
  explicit Case(unsigned seed) : random(seed) {
    set_seed(seed);
    const bool has_images = random() % 2 == 0;
    has_images ? model.add(wide_conv(6)).add(nn::MaxPool2D(2))
               : model.add(nn::Embedding(30, 6, {.dtype = float64}));
    model.add(random_layers(random, has_images, between(random, 2, 7)))
        .add(nn::GlobalAveragePool())
        .add(wide_dense(3, nn::linear));
    const int batch = between(random, 4, 16), samples = batch + between(random, 0, batch);
    const Tensor inputs = has_images
                              ? host_normal({samples, 8, 8, 2})
                              : with_lengths(host_labels({samples, 9}, 30), host_labels({samples}, 10));
    data = data::from_tensors(inputs, host_labels({samples}, 3)).shuffle().batch(batch);
    replicas = random() % 4 == 0 && can_have(2) ? 2 : 1;
  }

  nn::Trainer trainer(const nn::MemoryOptions& memory) const {
    return {model,
            nn::SGD({.learning_rate = 0.05, .momentum = 0.9}),
            nn::cross_entropy,
            {.metrics = {nn::accuracy}, .strategy = mirrored(replicas), .memory = memory}};
  }
  nn::Plan plan(const nn::Trainer& trainer) const { return trainer.plan(*data, {.validation_data = data}); }
  void fit(const nn::Trainer& trainer) const { trainer.fit(*data, {.epochs = 2, .validation_data = data}); }

  Random random;
  nn::Sequential model;
  std::optional<data::Dataset> data;
  int replicas = 1;
};

TEST(PlansOfRandomModels, PredictTheBytesStayUnderTheLimitAndLearnTheSame) {
  const unsigned seeds = default_device().is_cpu() ? 60 : 16;
  unsigned fitted = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    SCOPED_TRACE(seed);
    Values expected;
    Bytes plain;
    {
      const Case alone(seed);
      const nn::Trainer trainer = alone.trainer({});
      plain = alone.plan(trainer).predicted_bytes;
      alone.fit(trainer);
      expected = all_weights(alone.model);
    }
    Case limited(seed);
    const bool uses_cap = seed % 3 == 0;
    const Bytes wanted = scaled(plain, between(limited.random, 15, 110) / 100.0);
    const memory::Budget budget(uses_cap ? 1_GiB : wanted);
    const nn::Trainer trainer = limited.trainer({.budget = budget});
    const auto limit_to = [&](Bytes bytes) {
      uses_cap ? memory::set_limit(default_device(), bytes) : budget.set_limit(bytes);
    };
    memory::release_cache();
    limit_to(uses_cap ? memory::stats().reserved + wanted : wanted);
    if (!limited.plan(trainer).fits)
      limit_to(shortage_in([&] { limited.fit(trainer); }).shortage().smallest_limit.value());
    ASSERT_EQ(budget.stats().allocations, 0) << "neither planning nor refusing takes memory";

    const nn::Plan plan = limited.plan(trainer);
    ASSERT_TRUE(plan.fits) << plan;
    fitted += to_string(plan.devices[0].training.fitting).empty() ? 0 : 1;
    const Bytes before = memory::stats().live;
    memory::reset_peak();
    limited.fit(trainer);
    EXPECT_EQ((memory::stats().peak - before).count(), plan.devices[0].predicted_bytes.count()) << plan;
    EXPECT_LE(uses_cap ? memory::stats().reserved : budget.stats().peak, plan.devices[0].limit);
    EXPECT_TRUE(near(all_weights(limited.model), expected, rounding)) << plan;
    memory::set_limit(memory::unlimited);
  }
  EXPECT_GT(fitted, seeds / 2);
}

}  // namespace
}  // namespace tare::test
