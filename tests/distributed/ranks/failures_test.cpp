// An error on one rank must be thrown on all ranks, and they must be able to continue afterwards.
#include <atomic>
#include <cmath>

#include "support/job.h"

namespace tare::test {
namespace {

class OneRankFails : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_job() || strategy.replicas() == 1) GTEST_SKIP() << "it needs several ranks";
  }

  bool is_last() const { return strategy.rank() == strategy.replicas() - 1; }
  std::string last() const { return std::to_string(strategy.replicas() - 1); }

  nn::Strategy strategy = is_job() ? all_ranks() : nn::Strategy();
  Tensor x = host_normal({16, 4}), y = host_labels({16}, 3);
  nn::Sequential model{nn::Dense(8, {.activation = nn::tanh, .dtype = float64}),
                       nn::Dense(3, {.dtype = float64})};
  nn::Trainer trainer{model, nn::SGD(), nn::cross_entropy, {.strategy = strategy}};
};

TEST_F(OneRankFails, OnABadLabel) {
  trainer.train_on_batch({x, y});
  const Values before = all_weights(model);
  const Tensor bad = y.clone();
  bad[15].fill(7);
  EXPECT_ERROR(trainer.fit(x, bad, {.epochs = 3, .shuffle = false}), IndexError, "label 7");
  EXPECT_EQ(all_weights(model), before);
  trainer.train_on_batch({x, y});
  EXPECT_NE(all_weights(model), before);
}

TEST_F(OneRankFails, OnALossThatIsNotFinite) {
  x[15].fill(NAN);
  EXPECT_ERROR(trainer.fit(x, y, {.batch_size = 8, .shuffle = false}), NonFiniteError, "step 2", "0 (Dense)");
}

TEST_F(OneRankFails, ToReadASample) {
  std::atomic<bool> is_damaged = true;
  const data::Dataset data = data::from_function(16, [&](std::int64_t i, data::Random&) {
                               if (i == 15 && is_damaged) throw FileError("sample 15 is damaged");
                               return data::Sample{x[i], y[i]};
                             }).batch(8);
  EXPECT_ERROR(trainer.fit(data), FileError, "sample 15 is damaged");
  is_damaged = false;
  EXPECT_EQ(trainer.fit(data).epochs.size(), 1);
}

TEST_F(OneRankFails, InACallbackOrInRun) {
  const auto fail = [&](const auto&...) {
    if (is_last()) throw ValueError("no more");
  };
  EXPECT_ERROR(trainer.fit(x, y, {.callbacks = {{.on_epoch_end = [&](nn::Fit&) { fail(); }}}}), ValueError,
               "no more");
  EXPECT_ERROR(strategy.run([&](const nn::Replica&) { fail(); }), ValueError, "no more", "replica " + last());
  EXPECT_EQ(strategy.run([](const nn::Replica& r) { return r.sum(ones({})).item<int>(); })[0],
            strategy.replicas());
}

TEST_F(OneRankFails, ToMakeTheSameCall) {
  EXPECT_ERROR(is_last() ? void(trainer.evaluate(x, y)) : void(trainer.fit(x, y)), ReplicaError,
               "rank " + last() + " has come to evaluate()", "fit()");
}

TEST_F(OneRankFails, ToHaveTheSameData) {
  const data::Dataset by_hand = data::from_tensors(x, y).shard(strategy.replicas(), strategy.rank());
  EXPECT_ERROR(trainer.fit(by_hand), ValueError, "other data", "shard 1 of", "the whole data set");
  EXPECT_ERROR(trainer.fit(is_last() ? x + 1 : x, y), ValueError, "rank " + last() + " has other data");
}

TEST_F(OneRankFails, ToReadASampleThatIsThenSkipped) {
  const data::Dataset data = data::from_function(16, [&](std::int64_t i, data::Random&) {
    if (i == 5 && is_last()) throw FileError("the disk is busy");
    return data::Sample{x[i], y[i]};
  });
  set_verbosity(LogLevel::error);
  EXPECT_ERROR(trainer.fit(data.skip_errors().repeat().batch(4), {.max_steps = 3}), ValueError,
               "rank " + last() + " has come to other samples");
}

TEST_F(OneRankFails, ToLoadItsPartOfATable) {
  const nn::ShardedEmbedding table(9, 2);
  const std::string path = common_path("table");
  nn::save(table, path);
  EXPECT_ERROR(is_last() ? void(trainer.fit(x, y)) : void(nn::load(table, path)), ReplicaError,
               "takes all ranks");
}

TEST_F(OneRankFails, ToHaveRoomAndAllFitTheStepToIt) {
  const Tensor many = host_normal({512L * strategy.replicas(), 4}),
               labels = host_labels({many.shape()[0]}, 3);
  const auto trained = [&](const nn::Strategy& on, const std::optional<memory::Budget>& budget) {
    set_seed(2);
    const nn::Sequential wide{nn::Dense(128, {.activation = nn::tanh, .dtype = float64}),
                              nn::Dense(3, {.dtype = float64})};
    nn::Trainer(wide, nn::SGD(), nn::cross_entropy, {.strategy = on, .memory = {.budget = budget}})
        .train_on_batch({many, labels});
    return all_weights(wide);
  };
  const auto only_the_last = [&](Bytes limit) {
    return is_last() ? std::optional<memory::Budget>(limit) : std::nullopt;
  };
  EXPECT_ERROR(trained(strategy, only_the_last(4_KiB)), OutOfMemory, "does not fit");
  const Values fitted = trained(strategy, only_the_last(400_KiB));
  EXPECT_TRUE(near(fitted, trained({}, {}), rounding));
}

}  // namespace
}  // namespace tare::test
