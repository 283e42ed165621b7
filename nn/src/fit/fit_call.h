// One call of fit(): its loops, and the callbacks and checkpoints between their turns.
//
// Note [Ending early]
//
// A call that max_steps, its time limit or a signal cuts short saves its checkpoint with the epoch still
// open, so that a later process goes on as if nothing had happened. Only then, and not after a signal, does
// it close that epoch for its own History.
#pragma once

#include "checkpoints/folder.h"
#include "progress/signals.h"
#include "progress/trainer_state.h"

namespace tare::nn {

class FitCall {
 public:
  /// It checks the options. The trainer's mutex must be held.
  FitCall(TrainerState& trainer, const data::Dataset& data, const FitOptions& options);

  void run();

 private:
  friend class Fit;
  using Clock = std::chrono::steady_clock;

  /// False if the folder shows that an earlier process got beyond this call.
  bool catch_up_with_folder(Run& fresh);
  CallIdentity identity() const;
  /// Tells the callbacks, and notes for the folder what state the call then has.
  void end();
  void save_while_input_stalls();
  /// Starts it where a checkpoint or an unfinished call left off, if any.
  void begin(Run fresh);
  void train();
  void train_epoch(Feed& feed, const std::optional<data::Dataset>& validation);
  /// True if the epoch had all its steps.
  bool take_steps(Feed& feed, Progress& progress);
  /// If a callback throws, the next call goes on with that one.
  void end_epoch();
  void save();
  void tell(Callback::Hook Callback::* hook);
  void tell_of(const std::exception& error);

  Place& place() const { return trainer_.run.value().place; }
  FolderUse& use() const { return trainer_.folders[folder_.value().path()]; }
  // What a clock, a signal or a callback decides on any rank holds for all.
  Ranks& ranks() const { return trainer_.ranks(); }
  bool is_interrupted() const {
    return signals_ && ranks().any("a look for signals", SignalWatch::has_come());
  }
  void agree_on_stopping() const {
    place().is_stopped = ranks().any("the end of callbacks", place().is_stopped);
  }
  /// Why no step may follow, if so.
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
  StallWatch stalls_;  // Last, as its thread uses the rest.
};

}  // namespace tare::nn
