// One call of fit(): its loops over epochs and steps, with their callbacks and checkpoints.
//
// Note [Ending early]
//
// When max_steps, the time limit or a signal ends a call in the middle of an epoch, the checkpoint is saved
// with that epoch still open, so that a later process can continue it. Only after saving does the call close
// the epoch in its own History. After a signal the epoch stays open.
#pragma once

#include "checkpoints/folder.h"
#include "progress/signals.h"
#include "progress/trainer_state.h"

namespace tare::nn {

class FitCall {
 public:
  /// Checks the options. The caller must hold the trainer's mutex.
  FitCall(TrainerState& trainer, const data::Dataset& data, const FitOptions& options);

  void run();

 private:
  friend class Fit;
  using Clock = std::chrono::steady_clock;

  /// Resumes from the checkpoint folder. Returns false if an earlier process has already completed this call.
  bool catch_up_with_folder(Run& fresh);
  CallIdentity identity() const;
  /// Runs the on_fit_end callbacks, and records the call's final state for the checkpoint folder.
  void end();
  void save_while_input_stalls();
  /// Starts the run, continuing from a checkpoint or an unfinished call if there is one.
  void begin(Run fresh);
  void train();
  void train_epoch(Feed& feed, const std::optional<data::Dataset>& validation);
  /// Runs the epoch's steps. Returns false if the epoch was cut short.
  bool take_steps(Feed& feed, Progress& progress);
  /// Runs the on_epoch_end callbacks. If one throws, the next call of fit() continues with that callback.
  void end_epoch();
  void save();
  void tell(Callback::Hook Callback::* hook);
  void tell_of(const std::exception& error);

  Place& place() const { return trainer_.run.value().place; }
  FolderUse& use() const { return trainer_.folders[folder_.value().path()]; }
  // A decision to stop, whether from the time limit, a signal or a callback on any rank, applies to all
  // ranks.
  Ranks& ranks() const { return trainer_.ranks(); }
  bool is_interrupted() const {
    return signals_ && ranks().any("a look for signals", SignalWatch::has_come());
  }
  void agree_on_stopping() const {
    place().is_stopped = ranks().any("the end of callbacks", place().is_stopped);
  }
  /// Returns the reason to stop before the next step, if there is one.
  std::optional<Ending> cut() const;

  TrainerState& trainer_;
  const FitOptions& options_;
  const data::Dataset &data_, batches_;
  std::optional<data::Dataset> validation_;
  const Clock::time_point start_ = Clock::now();
  std::optional<CheckpointFolder> folder_;
  std::optional<SignalWatch> signals_;
  std::vector<std::unique_ptr<Fit>> views_;  // One for each callback.
  bool is_resumed_ = false, is_saved_ = false, has_moved_ = false;
  StallWatch stalls_;  // Declared last, because its thread uses the other members.
};

}  // namespace tare::nn
