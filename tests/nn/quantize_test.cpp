// The expected values are those of a float32 model whose weights the test has rounded itself.
#include <cmath>

#include "support/files.h"
#include "support/models.h"

namespace tare::test {
namespace {

constexpr std::int64_t quantized_words = 70, quantized_width = 136;

nn::Sequential tied_language_model(std::uint64_t seed = 1) {
  set_seed(seed);
  const nn::Embedding table(quantized_words, quantized_width);
  const nn::Sequential model{table, nn::Dense(37, {.activation = nn::tanh}), nn::Dense(quantized_width),
                             nn::Dense(quantized_words, {.tied_weight = table.weight()})};
  model.summary({1}, int64);
  return model;
}

nn::Sequential rounded_by_hand() {
  const nn::Sequential model = tied_language_model();
  const NoGrad no_grad;
  for (const nn::NamedParameter& named : model.parameters()) {
    const Tensor value = named.parameter.value();
    if (value.rank() != 2) continue;
    Values all = values(value);
    for (auto row = all.begin(); row != all.end(); row += value.shape()[1]) {
      const std::span own(row, value.shape()[1]);
      const auto largest =
          static_cast<float>(std::abs(std::ranges::max(own, {}, [](double x) { return std::abs(x); })));
      const auto bits = std::bit_cast<std::uint32_t>(largest / 127);
      const double scale =
          std::bit_cast<float>((bits + 0x7F + (bits >> 8U & 1U)) & ~0xFFU);  // To 16 bits, ties to even.
      for (double& x : own) x = std::nearbyint(static_cast<float>(x) / static_cast<float>(scale)) * scale;
    }
    value.copy_from(tensor(all, value.shape()));
  }
  return model;
}

nn::Sequential in_8_bits(std::uint64_t seed = 1) {
  const nn::Sequential model = tied_language_model(seed);
  model.freeze();
  nn::quantize(model);
  return model;
}

Tensor some_ids(std::int64_t count) {
  return remainder(7 * arange(count, {int64, Device::cpu()}), quantized_words);
}

testing::AssertionResult gives_the_same(const nn::Module& a, const nn::Module& b, std::int64_t samples) {
  const Values expected = values(nn::predict(b, some_ids(samples)));
  return near(values(nn::predict(a, some_ids(samples))), expected,
              tolerance_for(expected, float32, quantized_width));
}

TEST(Quantize, GivesTheResultsOfRoundedWeightsInAQuarterOfTheMemory) {
  const nn::Sequential expected = rounded_by_hand(), existing = tied_language_model();
  const Bytes before = memory::stats().live;
  all_weights(existing);
  const Bytes wide = memory::stats().live - before;
  existing.freeze();
  nn::quantize(existing);
  for (const std::int64_t samples : {1, 3, 50}) {
    EXPECT_TRUE(gives_the_same(existing, expected, samples));
    EXPECT_TRUE(gives_the_same(in_8_bits(), expected, samples));
  }
  EXPECT_LT((memory::stats().live - before).count(), 0.3 * wide.count());
  EXPECT_EQ(all_weights(existing), all_weights(expected));
}

TEST(Quantize, TrainsAdaptersAsRoundedWeightsDoAndPlansItsBytes) {
  const auto losses = [](const nn::Sequential& model, int bits) {
    nn::add_lora(model, {.rank = 2});
    const memory::Budget budget(1_GiB);
    const nn::Trainer trainer(model, nn::SGD({.learning_rate = 0.5}), nn::cross_entropy,
                              {.memory = {.budget = budget}});
    const data::Dataset batches = data::from_tensors(some_ids(6), some_ids(6)).batch(6);
    const nn::Plan plan = trainer.plan(batches);
    Values all = trainer.fit(batches, {.epochs = 3})["loss"];
    EXPECT_EQ(plan.devices[0].training.frozen_bits, bits);
    EXPECT_EQ(budget.stats().peak, plan.predicted_bytes);
    return all;
  };
  const Values expected = losses(rounded_by_hand(), 32);
  EXPECT_TRUE(near(losses(in_8_bits(), 8), expected, tolerance_for(expected, float32, quantized_width)));
}

TEST(Quantize, SavesItsValuesExactlyAndRoundsWhatItLoads) {
  const Folder folder;
  const std::string whole = folder.path() + "/whole", rounded = folder.path() + "/rounded";
  nn::save(tied_language_model(), whole);
  const nn::Sequential loaded = in_8_bits(2), again = in_8_bits(3), wide = tied_language_model(4);
  nn::load(loaded, whole);
  EXPECT_TRUE(nn::differences(loaded, whole).empty());
  nn::save(loaded, rounded);
  nn::predict(again, some_ids(1));
  nn::load(again, rounded);
  nn::load(wide, rounded);
  const Values expected = all_weights(rounded_by_hand());
  EXPECT_EQ(all_weights(again), expected);
  EXPECT_EQ(all_weights(wide), expected);
}

TEST(Quantize, ALargeMatrixIsRightInBothPasses) {
  const auto gradient_of = [](bool in_8_bits) {
    set_seed(1);
    const nn::Dense layer(4100, {.use_bias = false});  // A GPU widens it in two tiles.
    const Tensor x = random_normal({5, 1024}).set_requires_grad();
    layer.freeze();
    nn::quantize(layer);
    layer.summary(x.shape());
    if (!in_8_bits) {
      nn::predict(layer, x.detach());
      layer.weight().value();
    }
    sum(square(layer(x))).backward();
    return values(x.grad());
  };
  const Values expected = gradient_of(false);
  EXPECT_TRUE(near(gradient_of(true), expected, tolerance_for(expected, float32, 4100)));
}

TEST(Quantize, ACheckpointKeepsWhatWasTrainedBeforeOrAfterTheRounding) {
  const Folder folder;
  const std::string path = folder.path() + "/checkpoint";
  const data::Batch batch{some_ids(4), some_ids(4)};
  const nn::Sequential model = tied_language_model(), restarted = in_8_bits(2);
  const nn::Trainer trainer(model, nn::Adam(), nn::cross_entropy),
      again(restarted, nn::Adam(), nn::cross_entropy);
  trainer.train_on_batch(batch);
  model.freeze();
  nn::quantize(model);
  model.unfreeze("1");
  trainer.train_on_batch(batch);
  trainer.save_checkpoint(path);
  nn::predict(restarted, some_ids(1));
  again.load_checkpoint(path);
  restarted.unfreeze("1");
  EXPECT_EQ(again.plan(batch).devices[0].training.frozen_bits, 8);
  for (const nn::Trainer& each : {trainer, again}) each.train_on_batch(batch);
  EXPECT_EQ(all_weights(restarted), all_weights(model));
}

TEST(Quantize, WeightsThatAreUnfrozenTrainFromTheirRoundedValues) {
  const auto trained = [](const nn::Sequential& model) {
    nn::predict(model, some_ids(1));
    model.unfreeze();
    nn::Trainer(model, nn::SGD(), nn::cross_entropy).train_on_batch({some_ids(4), some_ids(4)});
    return all_weights(model);
  };
  EXPECT_EQ(trained(in_8_bits()), trained(rounded_by_hand()));
  EXPECT_ERROR(nn::quantize(tied_language_model()), ValueError, "no frozen", "add_lora()");
}

}  // namespace
}  // namespace tare::test
