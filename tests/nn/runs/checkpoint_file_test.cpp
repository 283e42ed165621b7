#include <cmath>

#include "files/files.h"
#include "nn/runs/support.h"

namespace tare::test {
namespace {

class CheckpointFile : public testing::Test {
 protected:
  Folder folder;
  std::string path = folder.path() + "/c.safetensors";
};

void step(const nn::Module& model, const nn::Optimizer& optimizer) {
  const nn::Training training;
  sum(square(model(tensor({0, 2, 2}, int64)) + random_normal({3, 2}))).backward();
  optimizer.step(model);
}

TEST_F(CheckpointFile, ALoopOfOnesOwnGoesOnWithEveryOptimizer) {
  const std::vector<std::function<nn::Optimizer()>> makers = {
      [] { return nn::SGD({.learning_rate = nn::exponential_decay(0.1, 1, 0.5)}); },
      [] { return nn::SGD({.momentum = 0.9, .nesterov = true}); }, [] { return nn::AdamW(); },
      [] { return nn::RMSprop({.momentum = 0.5, .centered = true}); }, [] { return nn::Adagrad(); }};
  for (const auto& make : makers) {
    for (const int steps_before : {0, 2}) {
      const nn::Sequential model{nn::Embedding(4, 3, {.sparse = true}), nn::Dropout(0.2), nn::Dense(2)};
      const nn::Optimizer optimizer = make();
      model.summary({3}, int64);
      for (int i = 0; i < steps_before; ++i) step(model, optimizer);
      nn::save_checkpoint(model, {optimizer}, path);
      for (int i = 0; i < 2; ++i) step(model, optimizer);
      const Values expected = all_weights(model);

      const nn::Sequential fresh{nn::Embedding(4, 3, {.sparse = true}), nn::Dropout(0.2), nn::Dense(2)};
      for (const auto& [into, its] : {std::pair(fresh, make()), {model, optimizer}}) {
        nn::load_checkpoint(into, {its}, path);
        for (int i = 0; i < 2; ++i) step(into, its);
        EXPECT_EQ(all_weights(into), expected);
      }
    }
  }
}

TEST_F(CheckpointFile, NotesComeBackAndUnusedLayersStayUnbuilt) {
  const nn::Dense model(2);
  const std::string bytes("\xff\0x", 3);
  nn::save_checkpoint(model, {}, path,
                      {{{"a.b", -INFINITY}}, {{"a", bytes}, {"none", ""}}, {{"t", counting({2, 2}) > 1}}});
  const nn::Notes notes = nn::load_checkpoint(model, {}, path);
  EXPECT_EQ(notes.numbers.at("a.b"), -INFINITY);
  EXPECT_EQ(notes.texts, (std::map<std::string, std::string>{{"a", bytes}, {"none", ""}}));
  EXPECT_EQ(notes.tensors.at("t").to_vector<bool>(), (std::vector{false, false, true, true}));
  EXPECT_FALSE(model.weight().is_built());
}

TEST_F(CheckpointFile, ItIsAWeightsFileTooButNotTheOtherWayRound) {
  const Task trained, other(1);
  trained.trainer.fit(trained.batches());
  trained.trainer.save_checkpoint(path);
  nn::load(other.model, path);
  EXPECT_EQ(other.weights(), trained.weights());
  nn::save(trained.model, path);
  EXPECT_ERROR(other.trainer.load_checkpoint(path), FileError, path, "not a checkpoint");
}

TEST_F(CheckpointFile, AnyDamageIsRefusedByNameAndChangesNothing) {
  const Task early, late, witness;
  early.trainer.fit(early.batches(), {.max_steps = 1});
  early.trainer.save_checkpoint(path);
  for (const Task* task : {&late, &witness}) task->trainer.fit(task->batches());
  const std::string whole = read_file(path);
  for (std::size_t at = 0; at < whole.size(); at += 7) {
    std::string flipped = whole;
    flipped[at] = static_cast<char>(flipped[at] ^ 1 << at % 8);
    for (const std::string& content : {flipped, whole.substr(0, at)}) {
      folder.write("c.safetensors", content);
      EXPECT_ERROR(late.trainer.load_checkpoint(path), FileError, path) << at;
    }
  }
  std::string newer = whole;
  newer[whole.find("checkpoint_version\":\"1") + 21] = '2';
  folder.write("checkpoint-000009.safetensors", newer);
  EXPECT_ERROR(late.trainer.fit(late.batches(), {.checkpoints = {.folder = folder.path()}}), FileError,
               "checkpoint-000009.safetensors", "format version 2", "Move that file away");
  for (const Task* task : {&late, &witness}) task->trainer.fit(task->batches());
  EXPECT_EQ(late.weights(), witness.weights());
}

TEST_F(CheckpointFile, OneOfAnotherModelOrOptimizerChangesNothing) {
  const Task saved(0, 1, nn::cosine_decay(0.1, 10)), other(1);
  saved.trainer.fit(saved.batches());
  saved.trainer.save_checkpoint(path);
  other.trainer.fit(other.batches());
  const Values before = other.weights();
  EXPECT_ERROR(nn::load_checkpoint(other.model, {nn::SGD()}, path), ValueError, path, "Adam, not SGD");
  EXPECT_ERROR(nn::load_checkpoint(other.model, {}, path), ValueError, "1 optimizers");
  EXPECT_ERROR(other.trainer.load_checkpoint(path), ValueError, "schedule");
  EXPECT_ERROR(nn::load_checkpoint(nn::Dense(5), {nn::Adam()}, path), ValueError, "missing: 'weight'");
  EXPECT_EQ(other.weights(), before);
  EXPECT_ERROR(nn::save_checkpoint(nn::Dense(1), {saved.optimizer}, path), ValueError, "not in the model");
}

TEST_F(CheckpointFile, RunningOutOfMemoryAtAnyPointOfALoadLeavesNothing) {
  const Task saved;
  saved.trainer.fit(saved.batches());
  saved.trainer.save_checkpoint(path);
  const Task fresh(1);
  Allocator& allocator = backend(default_device()).allocator();
  for (std::size_t requests = 0;; ++requests) {
    allocator.refuse_after(requests);
    try {
      fresh.trainer.load_checkpoint(path);
      allocator.refuse_after({});
      EXPECT_GT(requests, 20);
      break;
    } catch (const OutOfMemory&) {
      allocator.refuse_after({});
      EXPECT_FALSE(fresh.model.parameters()[0].parameter.is_built());
    }
  }
  EXPECT_NO_THROW(fresh.trainer.save_checkpoint(path));
  for (const Task* task : {&saved, &fresh}) task->trainer.fit(task->batches());
  EXPECT_EQ(fresh.weights(), saved.weights());
}

TEST_F(CheckpointFile, AFullDiskLeavesThePreviousOneAndTheRunCanGoOn) {
  const Task task, witness;
  const data::Dataset batches = task.batches();
  const nn::FitOptions options{.checkpoints = {.folder = folder.path(), .every_steps = 2, .keep = 1}};
  task.trainer.fit(batches, options);
  std::vector<std::string> files = files_in(folder.path());
  files.emplace_back("fit-000001.safetensors");  // A second name for the first call's last checkpoint.
  const std::string whole = read_file(nn::latest_checkpoint(folder.path()).value());

  EXPECT_ERROR(const FullDisk full(whole.size() - 100);
               task.trainer.fit(batches, options), FileError, "checkpoint-", "cannot write");
  EXPECT_EQ(files_in(folder.path()), files);
  EXPECT_EQ(read_file(nn::latest_checkpoint(folder.path()).value()), whole);

  task.trainer.fit(batches, options);
  witness.trainer.fit(witness.batches(), {.epochs = 2});
  EXPECT_EQ(task.weights(), witness.weights());
}

// Users have such files, so this fixture must never change. It was saved by this test's program after step 3.
TEST_F(CheckpointFile, Version1KeepsOpening) {
  if (!std::filesystem::exists(TARE_SOURCE_DIR)) GTEST_SKIP() << "it needs the source tree";
  const nn::Dense model(1, {.use_bias = false, .kernel_initializer = nn::constant(1)});
  const nn::Trainer trainer(model, nn::SGD({.learning_rate = 0.125, .momentum = 0.5}), nn::mse);
  Values counts;
  const auto count = [&](nn::Fit& fit) { counts.push_back(++fit.notes().numbers["steps"]); };
  const data::Dataset batches = data::from_tensors(ones({2, 1}), zeros({2, 1})).shuffle().batch(1);
  const nn::FitOptions options{
      .epochs = 2, .callbacks = {{.on_step_end = count}}, .checkpoints = {.folder = folder.path()}};
  folder.write("checkpoint-000001.safetensors",
               read_file(TARE_SOURCE_DIR "/tests/nn/runs/checkpoint-v1.safetensors"));
  const nn::History history = trainer.fit(batches, options);

  // The gradient is 2w, so w goes from 1 to 3/4, 7/16, 11/64 and -1/256.
  EXPECT_EQ(values(model.weight().value()), Values{-1.0 / 256});
  EXPECT_EQ(history["loss"], (Values{(1 + 9.0 / 16) / 2, (49.0 / 256 + 121.0 / 4096) / 2}));
  EXPECT_EQ(counts, Values{4});
}

}  // namespace
}  // namespace tare::test
