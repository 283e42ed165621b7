// The steps that a Trainer has taken: their number, and the scores that they have added up.
#pragma once

#include "inference/batches.h"
#include "step/step_runner.h"

namespace tare::nn {

class Steps {
 public:
  /// What some steps have added to a score.
  struct Total {
    std::string name;
    std::vector<double> sums;
    double value;
  };

  struct Snapshot {
    std::uint64_t seed;
    std::int64_t done;
    std::vector<Total> totals = {};  ///< Of training.
    std::optional<LossScale> loss_scale = {};
  };

  Steps(Layer model, Objective objective, const TrainerOptions& options)
      : runner_(std::make_shared<StepRunner>(std::move(model), std::move(objective), options)) {}

  StepRunner& runner() const { return *runner_; }
  const StepBody& body() const { return runner_->body(); }
  Ranks& ranks() const { return runner_->ranks(); }

  // Of several ranks, each gives its share wherever a batch is asked for.

  /// A training or test step. Its scores are added to those of its kind. Returns the samples of the whole
  /// batch.
  std::int64_t run(StepKind kind, const data::Batch& batch);
  /// For the whole batch.
  Predicted predict(const Fields& inputs) const;

  /// Since the last reset. This waits for the devices, and so throws what their kernels reported.
  Scores scores(StepKind kind);
  /// Of the training steps since `mark` was set, which it then is again.
  Scores scores_since(std::vector<Total>& mark);
  void reset_scores(StepKind kind);

  /// The training steps that were committed, or are queued. After a failure it asks the device, which may
  /// have skipped some that were queued before it was known.
  std::int64_t steps_done();
  /// Absent if the loss is not scaled.
  std::optional<LossScale> loss_scale() const;
  /// For a failure that may have been thrown by something else that read from the device.
  void note_failure() const { runner_->has_failed = true; }

  /// For the batch of the next step, which has thrown `error`.
  NonFiniteError diagnose(const data::Batch& batch, const NonFiniteError& error);

  /// It holds nothing that depends on the number of replicas.
  Snapshot snapshot();
  void restore(Snapshot snapshot);
  void release() const;

 private:
  Job job_for(StepKind kind, const data::Batch& batch) const;
  /// From the shares of all ranks.
  Fields gathered(const Fields& own) const;
  /// Their values leave out the sums of `less`.
  std::vector<Total> totals(StepKind kind, const std::vector<Total>& less = {});

  std::shared_ptr<StepRunner> runner_;
  std::int64_t steps_done_ = 0;
  std::vector<Total> restored_;  // Of the training steps before a checkpoint, until the scores are reset.
};

}  // namespace tare::nn
