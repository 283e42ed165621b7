// A checkpoint holds everything that training needs to continue as if it had never stopped. fit() saves
// checkpoints in a folder, and automatically resumes from the latest one:
//
//   trainer.fit(train, {.epochs = 90, .checkpoints = {.folder = "checkpoints", .every_steps = 1000}});
//
// In a training loop of your own, save and load them yourself:
//
//   nn::save_checkpoint(model, {adam}, "last.safetensors", {.numbers = {{"epoch", epoch}}});
//   epoch = nn::load_checkpoint(model, {adam}, "last.safetensors").numbers.at("epoch");
//
// A checkpoint is also a weights file, so nn::load() can read it. See docs/guide/long-runs.md.
#pragma once

#include <tare/nn/optimizers.h>

#include <chrono>
#include <map>

namespace tare::nn {

/// Your own values to store in a checkpoint, such as the epoch or the position() of a data set's iterator.
/// Their names must be UTF-8.
struct Notes {
  std::map<std::string, double> numbers = {};
  std::map<std::string, std::string> texts = {};
  std::map<std::string, Tensor> tensors = {};  ///< After loading, these tensors are on the host.
};

/// Where and how often Trainer::fit() saves checkpoints. Besides the intervals here, fit() also saves before
/// it returns.
///
/// A checkpoint holds the weights, the optimizer state and learning rate, all random state, the History, the
/// callbacks' notes and the position in the data. A resumed run ends with the same weights as an
/// uninterrupted one. They match bit for bit with the same build, device, thread count and memory plan, and
/// up to rounding with a different number of replicas. A streamed data set is read again up to the saved
/// position, so a generator of your own must produce the same samples in every run.
///
/// When a restarted program finds checkpoints in the folder:
///
/// - If the call had finished, fit() takes no step. If you have raised `epochs` or `max_steps`, it continues.
///   Both count from the call's original start.
/// - If `max_steps` or the time limit ended the call in the middle of an epoch, the resumed call finishes
///   that epoch. The time limit starts again from zero.
/// - If the batch size has changed, the unfinished epoch starts again, with a warning.
/// - If you have changed the learning rate in the program, the new rate applies, as do changes to all other
///   options. Otherwise fit() restores the checkpoint's rate, which a callback may have set.
/// - Layers that a callback had frozen or unfrozen are frozen or unfrozen again.
/// - If the program calls Trainer::load_checkpoint() before fit(), training continues from the loaded file.
///   If the folder already holds a run that started from that file, fit() resumes that run instead.
///
/// A program may call fit() several times with one folder. After a restart, a call that had already ended
/// returns immediately, and restores the History and the weights that it ended with. The folder keeps that
/// state in `fit-000001.safetensors` and so on, for the first eight calls and the last `keep` calls. The
/// calls in between get the latest weights instead, and saving the model after such a call leaves the
/// existing file unchanged.
///
/// fit() refuses to resume in these cases:
///
/// - It throws a ValueError if the checkpoints come from different data, a different model or a different
///   loss. It also throws if the run has finished and you reuse its folder with a different learning rate, or
///   for a second Trainer after unfreezing the model. Give each Trainer its own folder, or call
///   Trainer::load_checkpoint() to continue from that state deliberately.
/// - It throws a FileError, and changes nothing, if the latest checkpoint is damaged or comes from a newer
///   version of Tare. Move that file away to resume from the previous one.
///
/// Tare recognises the data by a fingerprint of 16 samples and of the sources: up to 256 MiB of each tensor,
/// and up to 256 MiB of the files. Paths, dates and rounding do not affect the fingerprint, so a run can move
/// to another machine.
///
/// If the disk fills up or the process is killed during a save, the earlier checkpoints stay intact. A full
/// disk throws a FileError, after which you can call fit() again.
struct CheckpointOptions {
  /// The folder for the checkpoints of one Trainer. If it is empty, fit() saves none. fit() locks the folder
  /// against other runs. In a multi-process job, all ranks must see the same folder.
  std::string folder = {};
  std::int64_t every_epochs = 1;                 ///< The number of epochs between checkpoints.
  std::optional<std::int64_t> every_steps = {};  ///< Also saves at this interval in steps.
  /// Also saves at this interval in time, such as `std::chrono::minutes(10)`.
  std::optional<std::chrono::duration<double>> every = {};
  /// The number of recent checkpoints to keep. fit() deletes older ones, except those that ended the first
  /// eight calls. It only deletes files with the names that it gives checkpoints itself.
  std::int64_t keep = 3;
  /// On SIGINT or SIGTERM, fit() finishes the current step, saves, and returns with Ending::interrupted. A
  /// single-process job also saves if the signal arrives while it waits for input. A second signal has its
  /// usual effect.
  bool on_signal = false;
};

/// Saves the model's weights, the state of the optimizers, the global random state and `notes`. The file is
/// replaced atomically.
///
/// A checkpoint holds the optimizer state in full, so it can be loaded on any number of replicas. If the
/// state is sharded across processes, all ranks must call this function together.
TARE_API void save_checkpoint(const Module& model, const std::vector<Optimizer>& optimizers,
                              const std::string& path, const Notes& notes = {});

/// Restores the model, the optimizers and the global random state from a checkpoint, and returns its notes.
/// It restores the learning rate too, unless you constructed the optimizer with a different rate than in the
/// run that saved the file.
///
/// Throws a FileError if the file is damaged or comes from a newer version of Tare, and a ValueError if it
/// belongs to a different model or optimizer. A failed call changes nothing. If the optimizer state is
/// sharded across processes, all ranks must call this function together.
TARE_API Notes load_checkpoint(const Module& model, const std::vector<Optimizer>& optimizers,
                               const std::string& path);

/// Returns the path of the checkpoint in `folder` that fit() would resume from, if there is one.
TARE_API std::optional<std::string> latest_checkpoint(const std::string& folder);

}  // namespace tare::nn
