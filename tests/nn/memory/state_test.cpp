// Early updates and offloaded optimizer state. The expected values come from an unmodified step.
#include <filesystem>

#include "nn/memory/heavy_model.h"

namespace tare::test {
namespace {

using memory::Kind;

std::vector<std::function<nn::Optimizer()>> all_kinds_of_optimizer() {
  return {[] { return nn::SGD(); },
          [] { return nn::SGD({.momentum = 0.9, .nesterov = true, .clipnorm = 0.01}); },
          [] {
            return nn::AdamW({.learning_rate = nn::cosine_decay(0.01, 5),
                              .groups = {{.pattern = "2.*", .learning_rate_scale = 3}}});
          },
          [] { return nn::Adam({.global_clipnorm = 0.01}); },
          [] { return nn::Adagrad({.clipvalue = 0.001}); },
          [] { return nn::RMSprop({.momentum = 0.5, .centered = true}); }};
}

/// Returns the places to offload to. Only a GPU can offload without a folder.
std::vector<std::string> places(const Folder& folder) {
  if (default_device().is_cpu()) return {folder.path()};
  return {folder.path(), ""};
}

TEST(FittingState, ChangesNoBitWithAnyOptimizer) {
  const Folder folder;
  for (const auto& optimizer : all_kinds_of_optimizer()) {
    const Values expected = Heavy({}, optimizer()).trained();
    EXPECT_EQ(Heavy({.early_updates = nn::Use::always}, optimizer()).trained(), expected);
    for (const std::string& place : places(folder))
      EXPECT_EQ(Heavy(offloading_to(place), optimizer()).trained(), expected);
  }
}

TEST(FittingState, OffloadsInEveryKindOfStep) {
  const Folder folder;
  for (const nn::TrainerOptions& options :
       std::vector<nn::TrainerOptions>{{.compile = {Execution::eager}},
                                       {.compile = {Execution::checked}},
                                       {.precision = PrecisionPolicy::mixed_float16}}) {
    const Heavy offloaded(offloading_to(folder.path()), nn::Adam(), options);
    EXPECT_EQ(offloaded.trained(), Heavy({}, nn::Adam(), options).trained());
    EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  }
}

TEST(FittingState, TakesTheCheapestWaysThatSufficeAndPredictsTheirBytes) {
  const Folder folder;
  const Values expected = Heavy().trained();
  const Heavy plain;
  const Bytes whole = plain.trainer.plan(plain.batches).predicted_bytes;
  // There are 6 weights, as many gradients, and twice as many slots.
  for (const std::size_t layers_saved : {0, 3, 8}) {
    const memory::Budget budget(whole - Bytes(layers_saved * heavy_layer_bytes.count()));
    const Heavy fitted({.budget = budget, .offload_folder = folder.path()});
    const nn::Plan plan = fitted.trainer.plan(fitted.batches);
    const nn::Fitting& fitting = plan.devices[0].training.fitting;
    EXPECT_EQ(fitting.early_updates, layers_saved > 0);
    EXPECT_EQ(fitting.offloaded_state.count(),
              layers_saved == 8 ? 2 * heavy_layers * heavy_layer_bytes.count() : 0);
    EXPECT_EQ(fitting.recomputed, 0_B);
    EXPECT_EQ(fitted.trained(), expected);
    EXPECT_EQ(budget.stats().peak, plan.predicted_bytes);
    EXPECT_EQ(bool{contains(to_string(plan), {"as soon as its gradient", "offloaded to " + folder.path()})},
              layers_saved == 8);
  }
}

TEST(FittingState, MovesWhenTheLimitDoes) {
  const Folder folder;
  const Values expected = Heavy().trained({.epochs = 3});
  const memory::Budget budget(1_GiB);
  const Heavy moving({.budget = budget, .offload_folder = folder.path()});
  moving.trained();
  const Bytes resident = budget.stats().live, tight = resident - Bytes(heavy_layer_bytes.count() / 2);
  EXPECT_TRUE(moving.trainer.plan(moving.batches).fits);
  budget.set_limit(resident + 4_KiB);
  moving.trained();
  EXPECT_LT(budget.stats().live, tight);
  budget.set_limit(1_GiB);
  EXPECT_EQ(moving.trained(), expected);
  EXPECT_EQ(budget.stats().live, resident);
}

TEST(FittingState, ResumesWithOrWithoutOffloadingAndUnderALimitThatTheStateExceeds) {
  const Folder folder;
  const std::string path = folder.path() + "/checkpoint";
  const Values expected = Heavy().trained({.epochs = 2});
  const Bytes tight(16 * heavy_layer_bytes.count());
  for (const std::string& place : places(folder)) {
    for (const bool starts_offloaded : {false, true}) {
      const auto options = [&](bool is_tight) {
        return nn::MemoryOptions{.budget = is_tight ? tight : 1_GiB, .offload_folder = place};
      };
      const Heavy first(options(starts_offloaded));
      first.trained();
      first.trainer.save_checkpoint(path);
      const Heavy second(options(!starts_offloaded));
      second.trainer.load_checkpoint(path);
      EXPECT_EQ(second.trained(), expected);
      first.trained();
      first.trainer.load_checkpoint(path);
      EXPECT_EQ(first.trained(), expected);
    }
  }
}

TEST(FittingState, ALoopOfOnesOwnGoesOnWithOffloadedStateUntilItIsReleased) {
  const Folder folder;
  const auto with_own_step = [](const Heavy& heavy) {
    heavy.trained();
    sum(heavy.model(ones({1, heavy_width}))).backward();
    heavy.optimizer.step(heavy.model);
    return all_weights(heavy.model);
  };
  const std::size_t live = live_bytes();
  const Heavy offloaded(offloading_to(folder.path()));
  EXPECT_EQ(with_own_step(offloaded), with_own_step(Heavy()));
  offloaded.model.release();
  EXPECT_LT(live_bytes() - live, (16_KiB).count());
}

TEST(FittingState, AGradientThatIsNotFiniteNamesWhatHasMovedAndIsNeverWritten) {
  const Folder folder;
  const nn::Lambda root_of_zero([](const Tensor& x) { return x + sqrt(x - x.detach()); });
  const nn::Sequential model{nn::Dense(heavy_width), root_of_zero,
                             nn::Dense(heavy_width, {.use_bias = false}), nn::Dense(3, {.use_bias = false})};
  const data::Batch batch{host_normal({2, heavy_width}, float32), host_labels({2}, 3)};
  model.summary({2, heavy_width});
  const auto weights_of = [&](int parameter) {
    return values(model.parameters()[parameter].parameter.value());
  };
  const Values before = all_weights(model), first = weights_of(0), third = weights_of(2);
  EXPECT_ERROR(nn::Trainer(model, nn::Adam(), nn::cross_entropy).train_on_batch(batch), NonFiniteError,
               "The weights are as they were");
  EXPECT_EQ(all_weights(model), before);

  const nn::Trainer early(model, nn::Adam(), nn::cross_entropy, {.memory = offloading_to(folder.path())});
  EXPECT_ERROR(early.train_on_batch(batch), NonFiniteError,
               "after the update of '3.weight', '2.weight', the gradient of '0.",
               "The other weights are as they were");
  EXPECT_EQ(weights_of(0), first);
  EXPECT_NE(weights_of(2), third);
  EXPECT_TRUE(std::ranges::all_of(all_weights(model), [](double value) { return std::isfinite(value); }));
}

TEST(FittingState, ABadLabelOrLossChangesNothingEvenWithEarlyUpdates) {
  const Folder folder;
  const Heavy heavy(offloading_to(folder.path()));
  const Values before = heavy.trained();
  const Tensor x = host_normal({2, heavy_width}, float32), y = host_labels({2}, 3);
  EXPECT_ERROR(heavy.trainer.train_on_batch({x, y + 3}), IndexError, "label");
  EXPECT_ERROR(heavy.trainer.train_on_batch({x * NAN, y}), NonFiniteError, "the loss", "as they were before");
  EXPECT_EQ(all_weights(heavy.model), before);
  EXPECT_EQ(heavy.trained(), Heavy().trained({.epochs = 2}));
}

TEST(FittingState, ATiedWeightsGradientIsHeldOnce) {
  constexpr std::int64_t words = 4096, features = 64;
  const auto trained = [&](const nn::TrainerOptions& options, Bytes* gradients) {
    set_seed(1);
    const nn::Embedding table(words, features);
    const nn::Sequential model{table, nn::Dense(words, {.use_bias = false, .tied_weight = table.weight()})};
    const nn::Trainer trainer(model, nn::SGD({.learning_rate = 1}), nn::cross_entropy, options);
    const data::Batch batch{host_labels({4}, words), host_labels({4}, words)};
    if (gradients != nullptr) *gradients = trainer.plan(batch).devices[0].training.bytes(Kind::gradient);
    trainer.train_on_batch(batch);
    return all_weights(model);
  };
  const Values expected = trained({.compile = {Execution::eager}}, nullptr);
  for (const std::int64_t micro_batches : {1, 2}) {
    Bytes gradients;
    EXPECT_TRUE(near(trained({.memory = {.micro_batches = micro_batches}}, &gradients), expected,
                     tolerance_for(expected, float32, 4)));
    EXPECT_LT(gradients.count(), 1.2 * words * features * sizeof(float));
  }
}

TEST(FittingState, TheErrorSaysWhatEachOtherWayWouldBringAndItsLimitSuffices) {
  const Heavy refused({.budget = Bytes(8 * heavy_layer_bytes.count()), .offload_state = nn::Use::never});
  const OutOfMemory error = shortage_in([&] { refused.trained(); });
  EXPECT_TRUE(contains(error.what(), {"Offloading the optimizer's state", "LoRA adapters", "8-bit weights",
                                      "would bring that to about"}));
  const Bytes smallest = error.shortage().smallest_limit.value();
  const Heavy close({.budget = smallest - 1_B, .offload_state = nn::Use::never});
  const std::string words = to_string(close.trainer.plan(close.batches));
  const std::size_t need = words.find("it requires ") + 12, limit = words.find(" of ", need) + 4;
  EXPECT_GT(std::stod(words.substr(need)), std::stod(words.substr(limit))) << words;
  EXPECT_EQ(Heavy({.budget = smallest, .offload_state = nn::Use::never}).trained(), Heavy().trained());
}

TEST(FittingState, TheSmallestCapDoesForAModelWithCodeOfItsOwn) {
  struct Own : nn::Module {
    nn::Sequential layers = add("layers", nn::Sequential{nn::Dense(512), nn::Dense(512), nn::Dense(512)});
    Tensor forward(const Tensor& x) const override { return layers(x); }
  };
  if (!default_device().is_cpu()) GTEST_SKIP() << "its pages are too large for this model";
  const Folder folder;
  const Tensor x = host_normal({4, 512}, float32);
  for (const int replicas : {1, 2, 3}) {
    const auto train_under = [&](Bytes cap) {
      const Own model;
      const nn::Trainer trainer(
          model, nn::Adam({.global_clipnorm = 1}), nn::mse,
          {.strategy = mirrored(replicas), .memory = {.offload_folder = folder.path()}});
      memory::set_limit(cap);
      return trainer.fit(x, x).epochs.size();
    };
    EXPECT_EQ(train_under(shortage_in([&] { train_under(1_MiB); }).shortage().smallest_limit.value()), 1)
        << replicas;
  }
  memory::set_limit(memory::unlimited);
}

TEST(FittingState, TheCpuWritesToNoFolderThatWasNotNamed) {
  if (!default_device().is_cpu()) GTEST_SKIP() << "a GPU has pinned memory";
  EXPECT_ERROR(Heavy({.offload_state = nn::Use::always}).trained(), ValueError, "needs an offload_folder");
  const Folder folder;
  const Heavy roomy({.offload_folder = folder.path() + "/unused"});
  roomy.trained();
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

}  // namespace
}  // namespace tare::test
