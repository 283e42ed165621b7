// Runs a Trainer's steps, and keeps their count and their accumulated scores.
#pragma once

#include "inference/batches.h"
#include "step/step_runner.h"

namespace tare::nn {

class Steps {
 public:
  /// A score accumulated over some steps.
  struct Total {
    std::string name;
    std::vector<double> sums;
    double value;
  };

  struct Snapshot {
    std::uint64_t seed;
    std::int64_t done;
    std::vector<Total> totals = {};  ///< The training scores.
    std::optional<LossScale> loss_scale = {};
  };

  Steps(Layer model, Objective objective, const TrainerOptions& options)
      : runner_(std::make_shared<StepRunner>(std::move(model), std::move(objective), options)) {}

  StepRunner& runner() const { return *runner_; }
  const StepBody& body() const { return runner_->body(); }
  Ranks& ranks() const { return runner_->ranks(); }

  // With several ranks, each rank passes its own share wherever these functions take a batch.

  /// Runs a training or test step, and adds its scores to the totals of that kind. Returns the size of the
  /// whole batch.
  std::int64_t run(StepKind kind, const data::Batch& batch);
  /// Returns the predictions for the whole batch.
  Predicted predict(const Fields& inputs) const;

  /// Returns the scores since the last reset. Waits for the devices, and so throws any error that a kernel
  /// reported.
  Scores scores(StepKind kind);
  /// Returns the training scores since `mark`, and then moves `mark` to the present.
  Scores scores_since(std::vector<Total>& mark);
  void reset_scores(StepKind kind);

  /// Returns the number of training steps that are committed or queued. After a failure it asks the device,
  /// which skips any steps that were queued behind the failed one.
  std::int64_t steps_done();
  /// Returns the loss scale, or nothing if the loss is not scaled.
  std::optional<LossScale> loss_scale() const;
  /// Records a failure that may have come from the device through some other read, so that steps_done() asks
  /// the device again.
  void note_failure() const { runner_->has_failed = true; }

  /// Returns a more detailed version of `error`, which the step on `batch` has thrown.
  NonFiniteError diagnose(const data::Batch& batch, const NonFiniteError& error);

  /// Returns the state for a checkpoint. Nothing in it depends on the number of replicas.
  Snapshot snapshot();
  void restore(Snapshot snapshot);
  void release() const;

 private:
  Job job_for(StepKind kind, const data::Batch& batch) const;
  /// Concatenates the shares of all ranks.
  Fields gathered(const Fields& own) const;
  /// Returns the totals. Each `value` excludes the sums in `less`.
  std::vector<Total> totals(StepKind kind, const std::vector<Total>& less = {});

  std::shared_ptr<StepRunner> runner_;
  std::int64_t steps_done_ = 0;
  std::vector<Total> restored_;  // Training totals from a checkpoint, until the scores are reset.
};

}  // namespace tare::nn
