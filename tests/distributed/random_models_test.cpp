// However a step is run, it must match eager code on one device, or throw an error that says why it cannot.
#include <cstdlib>

#include "distributed/random_model.h"
#include "support/replicas.h"

namespace tare::test {
namespace {

/// The simulated GPU gets fewer models, because it has to compile each fused kernel.
std::uint64_t random_model_count() {
  const char* asked = std::getenv("TARE_RANDOM_MODELS");
  return asked != nullptr ? std::strtoull(asked, nullptr, 10) : default_device().is_cpu() ? 400 : 3;
}

struct Extents {
  explicit Extents(std::uint64_t seed)
      : batch(std::array{4, 8, 6, 3, 2}[seed % 5]),
        time(std::array{4, 3, 4}[seed % 3]),
        features(2 + 2 * (seed % 2)) {}

  std::int64_t batch, time, features;
};

/// Returns the weights after two steps, followed by the predictions.
Values outcome_of(std::uint64_t seed, bool is_padded, const nn::TrainerOptions& options) {
  set_seed(seed);
  const auto [batch, time, features] = Extents(seed);
  const RandomModel model(seed, features);
  Tensor x = host_normal({batch, time, features});
  if (is_padded) x = with_lengths(x, RandomModel::least_length + host_labels({batch}, time - 2));
  const Tensor y = host_normal({batch, 1});
  const nn::Trainer trainer(model, nn::SGD({.learning_rate = 0.1}), nn::mse, options);
  for (int step = 0; step < 2; ++step) trainer.train_on_batch({x, y});
  Values all = all_weights(model);
  std::ranges::copy(values(trainer.predict(x)), std::back_inserter(all));
  return all;
}

TEST(RandomModels, EagerTracedMicroBatchedAndReplicatedStepsAgreeOrAreRefused) {
  std::vector<std::pair<std::string, nn::TrainerOptions>> ways{{"traced", {}}};
  const auto add_way = [&](const std::string& name, int replicas, std::int64_t micro_batches,
                           Execution execution) {
    if (!can_have(replicas)) return;
    nn::TrainerOptions options{.strategy = mirrored(replicas), .memory = {.micro_batches = micro_batches}};
    options.compile.execution = execution;
    ways.emplace_back(name, options);
  };
  add_way("2 micro-batches", 1, 2, Execution::recorded);
  add_way("3 eager micro-batches", 1, 3, Execution::eager);
  add_way("2 replicas", 2, 1, Execution::recorded);
  add_way("3 eager replicas", 3, 1, Execution::eager);
  add_way("2 replicas of 2 micro-batches", 2, 2, Execution::recorded);

  int exact = 0, refused = 0;
  for (std::uint64_t seed = 0; seed < random_model_count(); ++seed) {
    const RandomModel model(seed, 1);
    const bool is_padded = seed % 4 == 1 && !model.may_be_refused;
    SCOPED_TRACE("seed " + std::to_string(seed) + (is_padded ? ", padded: " : ": ") + model.description);
    nn::TrainerOptions eager;
    eager.compile.execution = Execution::eager;
    const Values expected = outcome_of(seed, is_padded, eager);
    for (const auto& [name, options] : ways) {
      try {
        // Nested softmaxes and norms of nearly equal values magnify rounding. A real bug is far above this.
        EXPECT_TRUE(near(outcome_of(seed, is_padded, options), expected, 1e-9)) << name;
        ++exact;
      } catch (const ValueError& error) {
        EXPECT_TRUE(model.mixes_samples && name != "traced") << name << ": " << error.what();
        EXPECT_TRUE(contains(error.what(), {"splitting the batch would change the result"})) << name;
        ++refused;
      }
    }
  }
  RecordProperty("exact", exact);
  RecordProperty("refused", refused);
  EXPECT_GT(exact, refused);
}

TEST(RandomModels, ASequenceGetsWhatItWouldAloneWhateverItsPadding) {
  int compared = 0;
  for (std::uint64_t seed = 0; seed < 3 * random_model_count(); ++seed) {
    set_seed(seed);
    const auto [batch, least_time, features] = Extents(seed);
    const RandomModel model(seed, features);
    if (model.mixes_samples || model.counts_steps || model.is_random) continue;
    SCOPED_TRACE("seed " + std::to_string(seed) + ": " + model.description);
    const auto gradients = [&] {
      Values all;
      for (const nn::NamedParameter& named : model.parameters())
        std::ranges::copy(values(named.parameter.value().grad()), std::back_inserter(all));
      model.clear_grad();
      return all;
    };

    const std::int64_t time = least_time + static_cast<std::int64_t>(seed / 7 % 3) * 2;
    const Tensor x = host_normal({batch, time, features}).to(default_device());
    const Tensor lengths = RandomModel::least_length + host_labels({batch}, time - 2);
    Tensors alone;
    for (std::int64_t i = 0; i < batch; ++i)
      alone.push_back(model(slice(slice(x, 0, {i, i + 1}), 1, {.stop = lengths[i].item<std::int64_t>()})));
    sum(concat(alone)).backward();
    const Values expected_gradients = gradients();
    try {
      const Tensor together = model(with_lengths(x, lengths));
      sum(together).backward();
      EXPECT_TRUE(near(values(together), values(concat(alone)), 1e-9));
      EXPECT_TRUE(near(gradients(), expected_gradients, 1e-9));
      ++compared;
    } catch (const ValueError& error) {
      EXPECT_TRUE(model.may_be_refused) << error.what();
      EXPECT_TRUE(contains(error.what(), {"padded batch"}));
    }
  }
  RecordProperty("compared", compared);
  EXPECT_GT(compared, 0);
}

}  // namespace
}  // namespace tare::test
