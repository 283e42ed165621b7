// The expected epochs and rates are Keras', from tools/fixtures/keras_callbacks.py.
#include "files/files.h"
#include "nn/runs/support.h"

namespace tare::test {
namespace {

const Values losses = {5, 4, 4.5, 3.95, 4.2, 4.3, 3, 3.5, 3.6, 3.7, 3.8, 3.9};

/// A model with the validation losses above. At the end of each epoch, its only weight is that epoch's
/// number.
struct Scripted {
  nn::History fit(std::vector<nn::Callback> callbacks, nn::FitOptions options = {.epochs = 12}) const {
    const auto script = [this](nn::Fit& fit) {
      const NoGrad no_grad;
      loss.fill(losses.at(fit.epochs()));
      model.weight().value().fill(fit.epochs() + 1);
    };
    callbacks.insert(callbacks.begin(), {.on_epoch_begin = script});
    options.callbacks = callbacks;
    options.validation_data = data::from_tensors(ones({1}));
    return trainer.fit(*options.validation_data, options);
  }
  double weight() const { return model.weight().value().item<double>(); }

  nn::Embedding model{1, 1};
  nn::SGD optimizer{{.learning_rate = 1}};
  Tensor loss = zeros({}, {float64});
  nn::StepFunction report = [this](const data::Batch&) { return Fields(loss); };
  nn::Trainer trainer{model, {report, report, {optimizer}}};
};

TEST(Callbacks, EarlyStoppingStopsWhereKerasDoes) {
  const std::vector<std::pair<nn::EarlyStoppingOptions, std::size_t>> cases = {
      {{}, 3},
      {{.patience = 2}, 6},
      {{.min_delta = 0.1, .patience = 2}, 4},
      {{.patience = 3}, 10},
      {{.patience = 2, .baseline = 3.5}, 3},
      {{.patience = 1, .start_from_epoch = 4}, 6}};
  for (const auto& [options, epochs] : cases) {
    const nn::History history = Scripted().fit({nn::EarlyStopping(options)});
    EXPECT_EQ(history.epochs.size(), epochs);
    EXPECT_EQ(history.ending, nn::Ending::stopped);
  }
}

TEST(Callbacks, TheBestWeightsReturnAndOutlastACheckpoint) {
  const Folder folder;
  const nn::FitOptions options{.epochs = 12, .checkpoints = {.folder = folder.path()}};
  const nn::EarlyStopping stopping({.patience = 3, .restore_best_weights = true});
  EXPECT_THROW(Scripted().fit({stopping, crash_at(9)}, options), Crash);
  for (int again = 0; again < 2; ++again) {
    const Scripted run;
    EXPECT_EQ(run.fit({stopping}, options).epochs.size(), 10);
    EXPECT_EQ(run.weight(), 7);
  }
  const Scripted rising;
  rising.fit({nn::EarlyStopping({.patience = 20, .mode = nn::Better::max, .restore_best_weights = true})});
  EXPECT_EQ(rising.weight(), 1);
}

TEST(Callbacks, RecentScoresAreOfTheStepsSinceTheLastAsking) {
  const nn::Dense zero(1, {.kernel_initializer = nn::constant(0)});
  Values losses;
  const auto at_odd_steps = [&](nn::Fit& fit) {
    if (fit.steps() % 2 == 1) losses.push_back(fit.recent_scores()["loss"]);
  };
  nn::Trainer(zero, nn::SGD({.learning_rate = 0}), nn::mae)
      .fit(ones({3, 1}), tensor({1, 2, 6}, {3, 1}),
           {.epochs = 2, .batch_size = 1, .shuffle = false, .callbacks = {{.on_step_end = at_odd_steps}}});
  EXPECT_EQ(losses, (Values{1, 4, 1.5}));
}

TEST(Callbacks, RatesAreThoseOfKeras) {
  const auto rates_under = [](const nn::Callback& callback) {
    Values rates;
    Scripted().fit({callback, {.on_epoch_end = [&](nn::Fit& fit) {
                      rates.push_back(fit.optimizer().learning_rate());
                    }}});
    return rates;
  };
  EXPECT_EQ(rates_under(nn::ReduceLROnPlateau({.factor = 0.5, .patience = 2})),
            (Values{1, 1, 1, 1, 1, 0.5, 0.5, 0.5, 0.25, 0.25, 0.125, 0.125}));
  EXPECT_EQ(
      rates_under(nn::ReduceLROnPlateau({.factor = 0.5, .patience = 1, .cooldown = 2, .min_lr = 0.1875})),
      (Values{1, 1, 0.5, 0.5, 0.25, 0.25, 0.25, 0.1875, 0.1875, 0.1875, 0.1875, 0.1875}));
  EXPECT_EQ(
      rates_under(nn::LearningRateScheduler([](std::int64_t epoch, double rate) { return rate + epoch; })),
      (Values{1, 2, 4, 7, 11, 16, 22, 29, 37, 46, 56, 67}));
}

TEST(Callbacks, ModelCheckpointSavesEachEpochOrTheBest) {
  const Folder folder;
  Scripted().fit({nn::ModelCheckpoint(folder.path() + "/better/{epoch}",
                                      {.save_best_only = true, .initial_value_threshold = 4.5}),
                  nn::ModelCheckpoint(folder.path() + "/best", {.save_best_only = true}),
                  nn::ModelCheckpoint(folder.path() + "/last", {.save_weights_only = true})});
  EXPECT_EQ(files_in(folder.path() + "/better"), (std::vector<std::string>{"2", "4", "7"}));
  const Scripted later;
  nn::load(later.model, folder.path() + "/last");
  EXPECT_EQ(later.weight(), 12);
  later.trainer.load_checkpoint(folder.path() + "/best");
  EXPECT_EQ(later.weight(), 7);
  EXPECT_EQ(later.fit({}, {.epochs = 1})["val_loss"], Values(losses.begin(), losses.begin() + 8));
}

TEST(Callbacks, AfterOneFailsTheNextCallGoesOnWithIt) {
  const Task task;
  std::string heard;
  bool is_disk_full = true;
  const auto listener = [&](char name) {
    return nn::Callback{.on_epoch_end = [&, name](nn::Fit&) {
      if (name == 'b' && std::exchange(is_disk_full, false)) throw FileError("full");
      heard += name;
    }};
  };
  const nn::FitOptions options{.epochs = 2, .callbacks = {listener('a'), listener('b'), listener('c')}};
  const data::Dataset batches = task.batches();
  EXPECT_THROW(task.trainer.fit(batches, options), FileError);
  task.trainer.fit(batches, options);
  EXPECT_EQ(heard, "abcabc");
}

TEST(Callbacks, TheCsvLogFollowsTheHistory) {
  const Folder folder;
  const std::string path = folder.write("log.csv", "old"), added = folder.write("added.csv", "old");
  const std::vector<nn::Callback> loggers = {nn::CSVLogger(path), nn::CSVLogger(added, {';', true})};
  const Scripted run;
  run.loss.fill(0.5);
  run.trainer.fit(data::from_tensors(ones({1})), {.callbacks = loggers});
  EXPECT_EQ(read_file(path), "epoch,loss\n1,0.5\n");
  run.fit(loggers, {.epochs = 2});
  EXPECT_EQ(read_file(path), "epoch,loss,val_loss\n1,0.5,\n2,4,4\n3,4.5,4.5\n");
  EXPECT_EQ(read_file(added), "old\nepoch;loss;val_loss\n1;0.5;\n2;4;4\n3;4.5;4.5\n");
}

TEST(Callbacks, HooksComeInOrderAndMayStopWithinAnEpoch) {
  std::string calls;
  const auto note = [&](const char* what) {
    return [&, what](nn::Fit& fit) {
      calls += what + std::to_string(fit.steps()) + ' ';
      if (fit.steps() == 3) fit.stop();
    };
  };
  const nn::Callback all{"",
                         note("fit"),
                         note("epoch"),
                         note("step"),
                         note("/epoch"),
                         note("/fit"),
                         [&](nn::Fit&, const std::exception&) { calls += "failed"; }};
  const Task task;
  task.trainer.fit(task.batches(), {.epochs = 9, .steps_per_epoch = 2, .callbacks = {all}});
  EXPECT_EQ(std::exchange(calls, ""), "fit0 epoch0 step1 step2 /epoch2 epoch2 step3 /epoch3 /fit3 ");

  const Task other;
  EXPECT_THROW(other.trainer.fit(other.batches(), {.callbacks = {all, crash_at(1)}}), Crash);
  EXPECT_EQ(calls, "fit0 epoch0 step1 failed");
}

TEST(Callbacks, TheyMayEvaluateWithoutChangingTheRun) {
  const Task watched, plain;
  const auto look = [&](nn::Fit& fit) {
    watched.trainer.evaluate(watched.x, zeros({18, 1}, {float64, Device::cpu()}));
    EXPECT_GT(fit.scores()["loss"], 0);
    EXPECT_ERROR(watched.trainer.fit(watched.batches()), ValueError, "a callback cannot");
  };
  EXPECT_EQ(watched.trainer.fit(watched.batches(), {.callbacks = {{.on_step_end = look}}})["loss"],
            plain.trainer.fit(plain.batches())["loss"]);
}

TEST(Callbacks, EndlessDataNeedsStepsOrATimeLimit) {
  const Task task;
  const data::Dataset endless = task.batches().repeat(),
                      rows = data::from_tensors(task.x, zeros({18, 1}, like(task.x)));
  EXPECT_ERROR(task.trainer.fit(task.batches(), {.validation_data = endless}), ValueError,
               "validation_steps");
  const nn::History history = task.trainer.fit(
      endless, {.validation_data = rows.batch(3).repeat(), .steps_per_epoch = 2, .validation_steps = 2});
  EXPECT_EQ(history["val_loss"][0], task.trainer.evaluate(rows.take(6).batch(3))["loss"]);
  EXPECT_EQ(task.trainer.fit(endless, {.time_limit = std::chrono::milliseconds(20)}).ending,
            nn::Ending::out_of_time);
}

TEST(Callbacks, MistakesAreNamed) {
  const Task task(0, 1, nn::cosine_decay(0.1, 10));
  const auto fit_with = [&](const nn::Callback& callback) {
    task.trainer.fit(task.batches(), {.callbacks = {callback}});
  };
  EXPECT_ERROR(fit_with(nn::EarlyStopping()), ValueError, "EarlyStopping", "'val_loss'", "validation data");
  EXPECT_ERROR(fit_with(nn::EarlyStopping({.monitor = "bleu"})), ValueError, "min or max");
  EXPECT_ERROR(fit_with(nn::ReduceLROnPlateau()), ValueError, "schedule");
  EXPECT_ERROR(fit_with(nn::ReduceLROnPlateau({.factor = 1})), ValueError, "factor");
  EXPECT_ERROR(fit_with(nn::CSVLogger("log.csv", {'.'})), ValueError, "separator");
  EXPECT_ERROR(fit_with(nn::TensorBoard("runs", {.profile_steps = {{3, 2}}})), ValueError, "3 to 2");
}

}  // namespace
}  // namespace tare::test
