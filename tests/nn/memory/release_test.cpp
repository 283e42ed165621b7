#include "support/files.h"
#include "support/memory.h"

namespace tare::test {
namespace {

TEST(Release, OfATensorFreesItsBlockAndMakesEveryUseAnError) {
  const Bytes before = memory::stats().live;
  const Tensor x = ones({64, 64}, {.requires_grad = true}), row = x[0];
  const auto doubled = compile([&] { return 2 * x.detach(); });
  doubled();
  sum(x).backward();
  const Tensor kept = square(x)[0][0].clone();
  x.release();
  x.release();
  Tensor().release();
  memory::release_cache();
  EXPECT_EQ(memory::stats().live, before + 256_B);
  EXPECT_ERROR(x + 1, ValueError, "[64, 64]", "released");
  EXPECT_ERROR(values(row), ValueError, "released");
  EXPECT_ERROR(doubled(), ValueError, "released");
  EXPECT_ERROR(compile([](const Tensor& y) { return y + 1; })(row.detach()), ValueError, "released");
  EXPECT_ERROR(kept.backward(), ValueError, "released");
  EXPECT_TRUE(contains(to_string(x), {"(released)", "[64, 64]"}));
  compile([&] { kept.release(); })();
  EXPECT_ERROR(values(kept), ValueError, "released");
}

TEST(Release, OfAModelItsOptimizerAndItsTrainerLeavesNothing) {
  for (const int replicas : replica_counts({1, 2})) {
    const data::Batch batch{host_normal({6, 3}), host_normal({6, 2})};
    const std::size_t before = live_bytes();
    const nn::Sequential model{wide_dense(256), nn::BatchNorm({.dtype = float64}), wide_dense(2)};
    const nn::Adam adam;
    const nn::Trainer trainer(model, adam, nn::mse, {.strategy = mirrored(replicas)});
    trainer.train_on_batch(batch);
    model.release();
    for (const memory::Owner& owner : memory::owners()) EXPECT_EQ(owner.layer, "") << memory::owners();
    EXPECT_ERROR(trainer.train_on_batch(batch), ValueError, "'weight' was released");
    adam.release();
    trainer.release();
    EXPECT_EQ(live_bytes(), before) << memory::owners();
  }
}

TEST(Release, OfATrainerChangesNoResult) {
  const auto weights = [](bool releases) {
    set_seed(1);
    const nn::Sequential model{wide_dense(8), nn::Dropout(0.5), wide_dense(2)};
    const nn::Trainer trainer(model, nn::Adam(), nn::mse);
    const data::Batch batch{host_normal({6, 3}), host_normal({6, 2})};
    for (int step = 0; step < 3; ++step) {
      trainer.train_on_batch(batch);
      if (releases) trainer.release();
    }
    EXPECT_EQ(trainer.recordings().empty(), releases);
    return all_weights(model);
  };
  EXPECT_EQ(weights(true), weights(false));
}

TEST(Release, AModelComesBackWithItsWeights) {
  const Folder folder;
  const nn::Dense model = wide_dense(2);
  const nn::Trainer trainer(model, nn::Adam(), nn::mse);
  const data::Batch batch{host_normal({6, 3}), host_normal({6, 2})};
  trainer.train_on_batch(batch);
  const double loss = trainer.evaluate(batch.inputs, batch.targets)["loss"];
  nn::save(model, folder.path() + "/weights");
  model.release();
  EXPECT_ERROR(nn::save(model, folder.path() + "/weights"), ValueError, "released");
  nn::load(model, folder.path() + "/weights");
  model.parameters()[0].parameter.value().release();
  nn::load(model, folder.path() + "/weights");
  EXPECT_EQ(trainer.train_on_batch(batch)["loss"], loss);
}

TEST(Budgets, CountWhatIsMadeInThemAndInThoseWithin) {
  const memory::Budget both(3_KiB), first(2_KiB, both), second(2_KiB, both);
  const auto made_in = [](const memory::Budget& budget, std::int64_t bytes) {
    const memory::BudgetScope scope(budget);
    return empty({bytes}, {uint8});
  };
  Tensor a = made_in(first, 2048);
  EXPECT_ERROR(made_in(first, 1), OutOfMemory, "the budget is 2.0 KiB");
  EXPECT_ERROR(made_in(second, 2048), OutOfMemory, "the budget is 3.0 KiB");
  EXPECT_EQ(second.stats().live, 0_B);
  EXPECT_ERROR(first.set_limit(1_KiB), ValueError, "below the 2.0 KiB");
  a = {};
  const Tensor b = made_in(second, 2048), outside = empty({4096});
  EXPECT_EQ(both.stats().live, 2_KiB);
  EXPECT_EQ(first.stats().peak, 2_KiB);
  EXPECT_TRUE(first.owners().empty());
}

TEST(Budgets, LieUnderTheCap) {
  memory::set_limit(8_MiB);
  const memory::Budget budget(1_GiB);
  const memory::BudgetScope scope(budget);
  EXPECT_ERROR(empty({16 << 20}, {uint8}), OutOfMemory, "the cap is 8.0 MiB");
  EXPECT_EQ(budget.stats().live, 0_B);
}

TEST(Budgets, TakeOverTheWeightsThatExist) {
  const nn::Dense model = wide_dense(64);
  const data::Batch batch{host_normal({2, 64}), host_normal({2, 64})};
  nn::predict(model, batch.inputs);
  const memory::Budget budget(32_KiB);
  const nn::Trainer trainer(model, nn::SGD(), nn::mse, {.memory = {.budget = budget}});
  EXPECT_ERROR(trainer.train_on_batch(batch), OutOfMemory, "No batch size will help");
  budget.set_limit(1_MiB);
  const Bytes predicted = trainer.plan(batch).predicted_bytes;
  trainer.train_on_batch(batch);
  EXPECT_EQ(budget.stats().live + (default_device().is_cpu() ? 2_KiB : 0_B), predicted)
      << "all but the batch";
}

}  // namespace
}  // namespace tare::test
