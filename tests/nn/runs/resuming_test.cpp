// An interrupted and resumed run must end exactly like an uninterrupted one.
#include <csignal>

#include "nn/runs/support.h"

namespace tare::test {
namespace {

class Resuming : public testing::Test {
 protected:
  nn::FitOptions saving(nn::FitOptions options) const {
    options.checkpoints = {.folder = folder.path(), .every_steps = 1};
    return options;
  }

  static Values unbroken(const std::function<data::Dataset(const Task&)>& data,
                         const nn::FitOptions& options) {
    const Task task;
    task.trainer.fit(data(task), options);
    return task.weights();
  }

  Folder folder;
};

TEST_F(Resuming, FromEveryStepWhateverTheNewSeed) {
  const auto stream = [](const Task& task) {
    return task.samples.filter([](const data::Sample&) { return true; }).shuffle().batch(4);
  };
  const std::vector<std::pair<std::function<data::Dataset(const Task&)>, nn::FitOptions>> cases = {
      {&Task::batches, {.epochs = 2}},
      {stream, {.epochs = 2}},
      {&Task::batches, {.epochs = 3, .steps_per_epoch = 3}},
      {[](const Task& task) { return task.batches().repeat(); }, {.epochs = 2, .steps_per_epoch = 4}}};
  for (const auto& [data, options] : cases) {
    const Task whole;
    const nn::History expected = whole.trainer.fit(data(whole), options);
    std::filesystem::remove_all(folder.path());
    for (std::int64_t step = 2;; ++step) {
      const Task task(step - 2, 1);
      nn::FitOptions broken = saving(options);
      broken.callbacks = {crash_at(step)};
      try {
        EXPECT_TRUE(near(task.trainer.fit(data(task), broken)["loss"], expected["loss"], rounding));
        EXPECT_EQ(task.weights(), whole.weights());
        EXPECT_GT(step, 8);
        break;
      } catch (const Crash&) {
        continue;
      }
    }
  }
}

TEST_F(Resuming, OnAnotherNumberOfReplicas) {
  NEEDS_REPLICAS(3);
  Values weights;
  for (const auto& [replicas, steps] : {std::pair{2, 3}, {1, 7}, {3, 15}}) {
    const Task task(0, replicas);
    task.trainer.fit(task.batches(), saving({.epochs = 3, .max_steps = steps}));
    weights = task.weights();
  }
  EXPECT_TRUE(near(weights, unbroken(&Task::batches, {.epochs = 3}), rounding));
}

TEST_F(Resuming, ALoadReachesReplicasThatHaveTrained) {
  NEEDS_REPLICAS(2);
  const Task task(0, 2);
  const std::string path = folder.path() + "/c";
  task.trainer.fit(task.batches());
  task.trainer.save_checkpoint(path);
  task.trainer.fit(task.batches());
  const Values expected = task.weights();
  task.trainer.load_checkpoint(path);
  EXPECT_EQ(task.trainer.fit(task.batches()).epochs.size(), 2);
  EXPECT_EQ(task.weights(), expected);
}

TEST_F(Resuming, MoreEpochsGoOnAndTheSameDoNothing) {
  const Log log;
  for (const int epochs : {1, 3, 3}) {
    const Task task;
    EXPECT_EQ(task.trainer.fit(task.batches(), saving({.epochs = epochs})).epochs.size(), epochs);
    const Values weights = task.weights();
    EXPECT_EQ(weights, unbroken(&Task::batches, {.epochs = epochs}));
  }
  ASSERT_EQ(log.lines.size(), 1);
  EXPECT_TRUE(contains(log.lines[0], {"nothing left to do"}));
}

TEST_F(Resuming, ATimeLimitCutsNoEpochShortForGood) {
  const Task first;
  nn::FitOptions options = saving({.epochs = 2, .time_limit = std::chrono::hours(1)});
  // The limit is read at each step.
  options.callbacks = {{.on_step_end = [&](nn::Fit& fit) {
    if (fit.steps() == 2) options.time_limit = std::chrono::seconds(0);
  }}};
  const nn::History cut = first.trainer.fit(first.batches(), options);
  EXPECT_EQ(cut.ending, nn::Ending::out_of_time);
  EXPECT_EQ(cut.timings.at(0).steps, 2);

  const Task second;
  EXPECT_EQ(second.trainer.fit(second.batches(), saving({.epochs = 2})).ending, nn::Ending::finished);
  const Values weights = second.weights();
  EXPECT_EQ(weights, unbroken(&Task::batches, {.epochs = 2}));
}

TEST_F(Resuming, AProgramWithTwoCallsAndAScheduleInTheSecond) {
  const auto program = [](nn::FitOptions options, std::int64_t crash) {
    const Task task;
    options.callbacks = {crash_at(crash)};
    task.model.freeze("0");
    task.trainer.fit(task.batches(), options);
    task.model.unfreeze();
    task.optimizer.set_learning_rate(nn::cosine_decay(0.1, 30));
    EXPECT_EQ(task.trainer.fit(task.batches(), options).epochs.size(), 4);
    return task.weights();
  };
  for (const int step : {4, 11, 14, 17}) EXPECT_THROW(program(saving({.epochs = 2}), step), Crash);
  EXPECT_EQ(program(saving({.epochs = 2}), -1), program({.epochs = 2}, -1));
}

TEST_F(Resuming, CallsThatArePassedOverKeepTheirEndingHistoryAndShuffles) {
  const auto program = [](nn::FitOptions options, std::int64_t crash) {
    const Task task;
    const data::Dataset other = data::from_tensors(task.x, zeros({18, 1}, like(task.x))).shuffle().batch(9);
    options.callbacks = {{.on_epoch_end = [](nn::Fit& fit) { fit.stop(); }}};
    const nn::History first = task.trainer.fit(task.batches(), options);
    EXPECT_EQ(first.ending, nn::Ending::stopped);
    EXPECT_EQ(first.epochs.size(), 1);
    options.callbacks = {crash_at(crash)};
    task.trainer.fit(other, options);
    task.trainer.fit(task.batches(), options);
    return task.weights();
  };
  EXPECT_THROW(program(saving({.epochs = 2}), 9), Crash);
  EXPECT_EQ(program(saving({.epochs = 2}), -1), program({.epochs = 2}, -1));
}

TEST_F(Resuming, WhatCallbacksThawedAndValidationDrewHoldsAgain) {
  const auto program = [](nn::FitOptions options, std::int64_t crash) {
    const Task task;
    task.model.freeze("1");
    const auto thaw = [](nn::Fit& fit) {
      if (fit.epochs() == 1) fit.model().unfreeze();
    };
    options.validation_data = task.samples.take(4);
    options.callbacks = {{.on_epoch_begin = thaw}, crash_at(crash)};
    task.trainer.fit(task.batches(), options);
    return task.weights();
  };
  const nn::FitOptions options{.epochs = 4, .steps_per_epoch = 2};
  EXPECT_THROW(program(saving(options), 5), Crash);
  EXPECT_EQ(program(saving(options), -1), program(options, -1));
}

TEST_F(Resuming, ACallThatAlwaysFailsLeavesTheCheckpointToItsRetry) {
  const auto program = [](nn::FitOptions options, std::int64_t crash) {
    const Task task;
    options.callbacks = {{.on_fit_begin = [](nn::Fit&) { throw ValueError("too large"); }}};
    EXPECT_THROW(task.trainer.fit(task.samples.batch(9), options), ValueError);
    options.callbacks = {crash_at(crash)};
    task.trainer.fit(task.batches(), options);
    return task.weights();
  };
  EXPECT_THROW(program(saving({.epochs = 3}), 8), Crash);
  EXPECT_EQ(program(saving({.epochs = 3}), -1), program({.epochs = 3}, -1));
}

TEST_F(Resuming, RunsFromOneFileKeepTheirOwnSeedsAndLogs) {
  const nn::FitOptions options{.callbacks = {nn::TensorBoard(folder.path() + "/runs")}};
  const Task task;
  const data::Dataset rows = data::from_tensors(task.x, zeros({18, 1}, like(task.x)));
  task.trainer.fit(rows.shuffle().batch(4), options);
  task.trainer.save_checkpoint(folder.path() + "/base");
  Values losses;
  for (const std::uint64_t seed : {1, 2, 1}) {
    task.trainer.load_checkpoint(folder.path() + "/base");
    losses.push_back(task.trainer.fit(rows.shuffle({.seed = seed}).batch(4), options)["loss"].at(1));
  }
  EXPECT_NE(losses[0], losses[1]);
  EXPECT_EQ(losses[0], losses[2]);
  EXPECT_EQ(files_in(folder.path() + "/runs").size(), 4);
}

TEST_F(Resuming, ASignalThatComesTooLateIsPassedOn) {
  static volatile std::sig_atomic_t heard = 0;
  const auto usual = std::signal(SIGTERM, [](int) { heard = 1; });
  const Task task;
  task.trainer.fit(task.batches(), {.callbacks = {{.on_fit_end = [](nn::Fit&) { std::raise(SIGTERM); }}},
                                    .checkpoints = {.folder = folder.path(), .on_signal = true}});
  std::signal(SIGTERM, usual);
  EXPECT_TRUE(heard);
}

TEST_F(Resuming, OtherBatchesBeginTheEpochAnew) {
  const Task first, second;
  first.trainer.fit(first.batches(), saving({.max_steps = 2}));
  const Log log;
  EXPECT_EQ(second.trainer.fit(second.samples.batch(6), saving({})).timings.at(0).samples, 18);
  EXPECT_TRUE(contains(log.lines.at(0), {"starts again from the beginning"}));
}

TEST_F(Resuming, ASignalEndsTheCallAndTheNextGoesOn) {
  const Task task;
  const data::Dataset batches = task.batches();
  nn::FitOptions options{.epochs = 2, .checkpoints = {.folder = folder.path(), .on_signal = true}};
  options.callbacks = {{.on_step_end = [](nn::Fit& fit) {
    if (fit.steps() == 7) std::raise(SIGTERM);
  }}};
  const nn::History history = task.trainer.fit(batches, options);
  EXPECT_EQ(history.ending, nn::Ending::interrupted);
  EXPECT_EQ(history.epochs.size(), 1);
  EXPECT_EQ(std::signal(SIGTERM, SIG_DFL), SIG_DFL);

  EXPECT_EQ(task.trainer.fit(batches, options).timings.at(1).steps, 3);
  const Values weights = task.weights();
  EXPECT_EQ(weights, unbroken(&Task::batches, {.epochs = 2}));
}

TEST_F(Resuming, CustomStepsMustListTheirOptimizers) {
  const auto run = [&](bool lists, const nn::FitOptions& options) {
    const Task task;
    const auto step = [&](const data::Batch& batch) {
      const Tensor loss = nn::mse.mean(task.model(batch.inputs), batch.targets);
      loss.backward();
      task.optimizer.step(task.model);
      return Fields(loss);
    };
    nn::CustomSteps steps{step};
    if (lists) steps.optimizers = {task.optimizer};
    nn::Trainer(task.model, steps).fit(task.batches(), options);
    return task.weights();
  };
  EXPECT_ERROR(run(false, saving({})), ValueError, "CustomSteps::optimizers");
  run(true, saving({.max_steps = 2}));
  EXPECT_EQ(run(true, saving({})), run(false, {}));
}

TEST_F(Resuming, TheFolderKeepsTheLastFewAndServesOneRun) {
  folder.write("checkpoint-notes.safetensors", "mine");
  folder.write(".tare-1-1.tmp", "half");
  const Task task;
  const auto intrude = [&](nn::Fit&) {
    const Task other;
    EXPECT_ERROR(other.trainer.fit(other.batches(), saving({})), FileError, "another run");
  };
  task.trainer.fit(task.batches(), {.epochs = 5,
                                    .callbacks = {{.on_fit_begin = intrude}},
                                    .checkpoints = {.folder = folder.path(), .every_epochs = 2, .keep = 2}});
  EXPECT_EQ(files_in(folder.path()),
            (std::vector<std::string>{".lock", "checkpoint-000002.safetensors",
                                      "checkpoint-000003.safetensors", "checkpoint-notes.safetensors"}));
  EXPECT_ERROR(task.trainer.fit(task.batches(), {.checkpoints = {.every_steps = 5}}), ValueError,
               "no folder");
  EXPECT_ERROR(task.trainer.fit(task.batches(), {.checkpoints = {.folder = folder.path(), .keep = 0}}),
               ValueError, "keep");
}

}  // namespace
}  // namespace tare::test
