// A restarted program, even an edited one, never mixes two runs and never loses work.
#include <cmath>
#include <csignal>
#include <thread>

#include "files/files.h"
#include "nn/runs/support.h"
#include "support/files.h"

namespace tare::test {
namespace {

/// Its loss is w^2 on `zeros`, so each step multiplies w by 1 - 2 * rate.
struct OneWeight {
  explicit OneWeight(double rate = 0.125, const nn::Loss& loss = nn::mse)
      : sgd({.learning_rate = rate}), trainer(model, sgd, loss) {}
  double weight() const { return model.weight().value().item<double>(); }
  nn::History fit(const nn::FitOptions& options, double target = 0) const {
    return trainer.fit(ones({1, 1}), full({1, 1}, target), options);
  }

  nn::Dense model{1, {.use_bias = false, .kernel_initializer = nn::constant(1)}};
  nn::SGD sgd;
  nn::Trainer trainer;
};

struct Restarts : testing::Test {
  std::string in_folder(const std::string& name) const { return folder.path() + "/" + name; }

  Folder folder;
  nn::CheckpointOptions checkpoints{.folder = in_folder("run")};
};

TEST_F(Restarts, WhatIsSavedBetweenTwoCallsIsTheSameAgain) {
  for (const bool restores_best : {false, true}) {
    std::filesystem::remove_all(checkpoints.folder);
    const auto program = [&](std::int64_t crash) {
      const Task task(0, 1, 0.5);
      const nn::EarlyStopping best(
          {.monitor = "loss", .patience = 9, .mode = nn::Better::max, .restore_best_weights = restores_best});
      task.trainer.fit(task.batches(), {.epochs = 3, .callbacks = {best}, .checkpoints = checkpoints});
      nn::save(task.model, in_folder("phase1"));
      task.trainer.fit(task.batches(),
                       {.epochs = 8, .callbacks = {crash_at(crash)}, .checkpoints = checkpoints});
      return task.weights();
    };
    const Values unbroken = program(-1);
    const std::string phase1 = folder.read("phase1");
    std::filesystem::remove_all(checkpoints.folder);
    EXPECT_THROW(program(48), Crash);
    EXPECT_EQ(program(-1), unbroken);
    EXPECT_TRUE(folder.read("phase1") == phase1);
    EXPECT_EQ(program(-1), unbroken);
    EXPECT_TRUE(folder.read("phase1") == phase1);
  }
}

TEST_F(Restarts, OtherDataAnotherModelOrAnotherLossIsRefused) {
  const nn::FitOptions options{.epochs = 2, .checkpoints = checkpoints};
  OneWeight().fit(options);
  EXPECT_ERROR(OneWeight().fit(options, 4), ValueError, "other data", "load_checkpoint()");
  EXPECT_ERROR(OneWeight(0.125, nn::mae).fit(options), ValueError, "the loss mse, not mae");
  const nn::Trainer other(nn::Dense(1, {.activation = nn::tanh, .use_bias = false}), nn::SGD(), nn::mse);
  EXPECT_ERROR(other.fit(ones({1, 1}), zeros({1, 1}), options), ValueError, "another model");

  const OneWeight tuned;
  tuned.trainer.load_checkpoint(nn::latest_checkpoint(checkpoints.folder).value());
  tuned.fit({.checkpoints = checkpoints}, 4);
  EXPECT_EQ(tuned.weight(), 0.5625 + 0.25 * (4 - 0.5625));
}

TEST_F(Restarts, FilesAreKnownByTheirContentAndFunctionsByTheirResults) {
  const auto fit = [&](const std::string& name, const std::string& rows, double factor) {
    const data::Dataset table =
        data::csv(folder.write(name, "x,y\n" + rows), {.targets = {"y"}, .packed = true});
    const auto scale = [=](const data::Sample& row) {
      return data::Sample{Tensor(row.inputs) * factor, row.targets};
    };
    OneWeight().trainer.fit(table.map(scale), {.checkpoints = checkpoints});
  };
  fit("a.csv", "1,2\n3,4\n", 1);
  fit("copy.csv", "1,2\n3,4\n", 1);
  EXPECT_ERROR(fit("a.csv", "1,2\n3,5\n", 1), ValueError, "other data");
  EXPECT_ERROR(fit("a.csv", "1,2\n3,4\n", 2), ValueError, "other data");
}

TEST_F(Restarts, AnEditedRateHoldsAndOtherwiseACallbacksRate) {
  const nn::Callback halve{.on_epoch_end = [](nn::Fit& fit) {
    if (fit.epochs() == 1) fit.optimizer().set_learning_rate(0.0625);
  }};
  const auto program = [&](double rate, std::int64_t epochs) {
    const OneWeight task(rate);
    task.fit({.epochs = epochs, .callbacks = {halve}, .checkpoints = checkpoints});
    return task.weight();
  };
  EXPECT_EQ(program(0.125, 1), 0.75);
  EXPECT_EQ(program(0.125, 2), 0.75 * 0.875);
  EXPECT_EQ(program(0.25, 3), 0.75 * 0.875 * 0.5);
  EXPECT_EQ(program(0.25, 4), 0.75 * 0.875 * 0.25);

  const OneWeight saved, edited(0.25);
  saved.fit({});
  nn::save_checkpoint(saved.model, {saved.sgd}, in_folder("own"));
  nn::load_checkpoint(edited.model, {edited.sgd}, in_folder("own"));
  EXPECT_EQ(edited.sgd.learning_rate(), 0.25);
}

TEST_F(Restarts, ALoadedCheckpointWinsOverTheFolderOnce) {
  checkpoints.keep = 20;
  OneWeight(0.25).fit({.epochs = 6, .checkpoints = checkpoints});
  const auto program = [&](std::int64_t crash, const std::vector<std::int64_t>& expected_steps) {
    const OneWeight task(0.25);
    task.trainer.load_checkpoint(in_folder("run/checkpoint-000002.safetensors"));
    std::vector<std::int64_t> steps;
    const nn::Callback note{.on_step_end = [&](nn::Fit& fit) { steps.push_back(fit.steps()); }};
    task.fit({.epochs = 3, .callbacks = {crash_at(crash), note}, .checkpoints = checkpoints});
    EXPECT_EQ(steps, expected_steps);
    return task.weight();
  };
  EXPECT_THROW(program(5, {}), Crash);
  EXPECT_EQ(program(-1, {5}), 1.0 / 32);
}

TEST_F(Restarts, AnOptimizerThatIsNotListedIsRefused) {
  const nn::Dense first(1), second(1);
  const nn::Adam listed, forgotten;
  const auto train = [=](const data::Batch& batch) {
    const Tensor loss = mean(square(second(first(Tensor(batch.inputs)))));
    loss.backward();
    listed.step(first);
    forgotten.step(second);
    return Fields{{"loss", loss}};
  };
  const nn::Trainer trainer(nn::Sequential{first, second}, {.train = train, .optimizers = {listed}});
  EXPECT_ERROR(trainer.fit(ones({2, 1}), {}, {.checkpoints = checkpoints}), ValueError,
               "CustomSteps::optimizers");
  EXPECT_EQ(nn::latest_checkpoint(checkpoints.folder), std::nullopt);
}

TEST_F(Restarts, ATargetNetworkOutsideTheModelIsRefused) {
  const OneWeight task, target;
  target.model(ones({1, 1}));
  const auto train = [&](const data::Batch& batch) {
    const Tensor loss = mean(task.model(Tensor(batch.inputs)));
    loss.backward();
    task.sgd.step(task.model);
    nn::copy_weights(task.model, target.model, 0.9);
    return Fields{{"loss", loss}};
  };
  const nn::Trainer trainer(task.model, {.train = train, .optimizers = {task.sgd}});
  EXPECT_ERROR(trainer.fit(ones({1, 1}), {}, {.checkpoints = checkpoints}), ValueError, "target network");
}

TEST_F(Restarts, AFinishedRunIsNotTakenForAnothers) {
  const nn::FitOptions options{.epochs = 2, .checkpoints = checkpoints};
  const OneWeight first;
  first.fit(options);
  EXPECT_ERROR(OneWeight(0.25).fit(options), ValueError, "another learning rate");
  const nn::Trainer second(first.model, nn::SGD({.learning_rate = 0.01}), nn::mse);
  EXPECT_ERROR(second.fit(ones({1, 1}), zeros({1, 1}), options), ValueError, "another Trainer");
}

TEST_F(Restarts, ALoopOfCallsKeepsFewFilesAndLosesNoSave) {
  const auto program = [&](std::int64_t crash) {
    const OneWeight task(0.25);
    for (int call = 1; call <= 20; ++call) {
      task.fit({.callbacks = {crash_at(crash)}, .checkpoints = checkpoints});
      nn::save(task.model, in_folder(std::to_string(call)));
    }
  };
  EXPECT_THROW(program(19), Crash);
  program(-1);
  EXPECT_EQ(files_in(checkpoints.folder).size(),
            1 + 3 + 8 + 3);  // The lock, checkpoints, first and last calls.
  for (int call = 1; call <= 20; ++call) {
    const OneWeight saved;
    nn::load(saved.model, in_folder(std::to_string(call)));
    EXPECT_EQ(saved.weight(), std::ldexp(1, -call));
  }
}

TEST_F(Restarts, OnlyTheFoldersOwnFilesAreRemoved) {
  const nn::ModelCheckpoint best(in_folder("run/checkpoint-{epoch}.safetensors"),
                                 {.monitor = "loss", .save_best_only = true, .mode = nn::Better::max});
  OneWeight().fit({.epochs = 6, .callbacks = {best}, .checkpoints = checkpoints});
  const OneWeight loaded;
  nn::load(loaded.model, in_folder("run/checkpoint-1.safetensors"));
  EXPECT_EQ(loaded.weight(), 0.75);
  EXPECT_FALSE(std::filesystem::exists(in_folder("run/checkpoint-000001.safetensors")));
}

TEST_F(Restarts, ASignalIsAnsweredWhileInputStalls) {
  checkpoints.on_signal = true;
  std::atomic<std::int64_t> steps = 0;
  std::atomic<bool> was_saved_in_time = false;
  const auto wait_for = [](const std::function<bool()>& has_happened) {
    for (int i = 0; i < 6000 && !has_happened(); ++i)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return has_happened();
  };
  const data::Dataset stalling =
      data::generate([&, given = 0](data::Random&) mutable -> std::optional<data::Sample> {
        if (given++ == 2) {
          wait_for([&] { return steps == 2; });
          std::this_thread::sleep_for(std::chrono::milliseconds(200));
          kill(getpid(), SIGTERM);
          was_saved_in_time = wait_for([&] { return nn::latest_checkpoint(checkpoints.folder).has_value(); });
        }
        return data::Sample{ones({1}), zeros({1})};
      });
  const OneWeight task, loaded;
  const nn::Callback count{.on_step_end = [&](nn::Fit& fit) { steps = fit.steps(); }};
  EXPECT_EQ(task.trainer.fit(stalling.batch(1), {.callbacks = {count}, .checkpoints = checkpoints}).ending,
            nn::Ending::interrupted);
  EXPECT_TRUE(was_saved_in_time);
  nn::load(loaded.model, in_folder("run/checkpoint-000001.safetensors"));
  EXPECT_EQ(loaded.weight(), 0.5625);
}

// The file holds a fingerprint of the data, whose meaning must never change.
TEST_F(Restarts, AStoredFingerprintStillTellsDataApart) {
  const auto fit = [&](const OneWeight& task, double target) {
    const auto flip = [](const data::Sample& row) { return data::Sample{-Tensor(row.inputs), row.targets}; };
    const data::Dataset table =
        data::csv(folder.write("t.csv", "x,y\n-1,0\n"), {.targets = {"y"}, .packed = true});
    const data::Dataset rows = data::from_tensors(-ones({1, 1}), full({1, 1}, target));
    task.trainer.fit(data::concatenate({table, rows}).map(flip), {.epochs = 2, .checkpoints = checkpoints});
  };
  folder.write("run/checkpoint-000001.safetensors",
               read_file(TARE_SOURCE_DIR "/tests/nn/runs/checkpoint-v1-fingerprint.safetensors"));
  EXPECT_ERROR(fit(OneWeight(), 1), ValueError, "other data");
  const OneWeight task;
  fit(task, 0);
  EXPECT_EQ(task.weight(), 0.5625);
}

}  // namespace
}  // namespace tare::test
