// What Trainer does with one batch: it fits the step to the memory, and replays it on every replica.
#pragma once

#include <atomic>
#include <map>

#include "inference/batches.h"
#include "memory/account.h"
#include "planning/fitter.h"
#include "training/runner.h"
#include "training/step.h"

namespace tare::nn {

/// Replicas share in owning it, as one that stalls may outlast its Trainer.
class Steps : public std::enable_shared_from_this<Steps> {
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

  Steps(Layer model, Objective objective, const TrainerOptions& options);

  Ranks& ranks() const { return ranks_of(strategy_); }

  // Of several ranks, each gives its share wherever a batch is asked for.

  /// A training or test step. Its scores are added to those of its kind. Returns the samples of the whole
  /// batch.
  std::int64_t run(StepKind kind, const data::Batch& batch);
  /// For the whole batch.
  Predicted predict(const Fields& inputs);

  /// Since the last reset. This waits for the devices, and so throws what their kernels reported.
  Scores scores(StepKind kind);
  void reset_scores(StepKind kind);
  /// The training steps that were committed, or are queued. After a failure it asks the device, which may
  /// have skipped some that were queued before it was known.
  std::int64_t steps_done();
  /// Absent if the loss is not scaled.
  std::optional<LossScale> loss_scale();
  /// For a failure that may have been thrown by something else that read from the device.
  void note_failure() { has_failed_ = true; }
  /// For the batch of the next step, which has thrown `error`.
  NonFiniteError diagnose(const data::Batch& batch, const NonFiniteError& error);
  bool checks_finite() const { return body_.checks_finite(); }
  bool has_unsaved_state() const { return body_.has_unsaved_state(); }

  /// It holds nothing that depends on the number of replicas.
  Snapshot snapshot();
  void restore(Snapshot snapshot);

  Scoped<std::shared_ptr<Account>> within_budget() const;
  /// Of the fullest device, or within the budget.
  Bytes peak() const;

  /// Under a limit, decides how the jobs that `jobs` gives will fit, or throws.
  void prepare(const std::function<std::vector<Job>()>& jobs);
  /// With `may_fit` off, it does only what was asked for.
  Planner plan(std::vector<Job> jobs, const PlanOptions& options = {}, bool may_fit = true);

  std::vector<RecordingInfo> recordings() const { return replayer_.recordings(); }
  void release_arenas() const { replayer_.release_arena(); }
  void release();

 private:
  /// A recording takes a plain list of tensors, so each set of names has recordings of its own.
  struct Variant {
    StepKind kind;
    std::int64_t micro_batches;
    std::array<std::vector<std::string>, 3> names;
    friend auto operator<=>(const Variant&, const Variant&) = default;
  };
  struct Known {
    int number;
    std::vector<std::string> outputs = {};
  };

  enum class Call : bool { peek, run };

  /// Calls `work(*this)` on every replica, and returns the results of those in this process.
  template <class Work>
  auto on_replicas(Call call, Work work);
  Job job_for(StepKind kind, const data::Batch& batch) const;
  /// From the shares of all ranks.
  Fields gathered(const Fields& own) const;
  std::vector<Total> totals(StepKind kind);
  Fitter::MakePlanner planning();
  /// Takes a step, eagerly from now on if the model cannot be recorded.
  std::vector<Fields> everywhere(const Job& job);
  std::vector<Fields> fitted(const Job& job);
  std::vector<Fields> attempt(const Job& job, const Tactics& tactics);
  void turn_eager(const RecordingError& why);

  // These two are for the thread of a replica.

  Fields replay(const Job& job, const Tactics& tactics);
  Draft rehearse(const Job& job, const Tactics& tactics, Rehearsal& rehearsal);

  StepBody body_;
  Strategy strategy_;
  MemoryOptions memory_;
  Fitter fitter_;
  detail::Replayer replayer_;
  std::atomic<bool> is_eager_;
  std::int64_t steps_done_ = 0;
  std::vector<Total> restored_;  // Of the training steps before a checkpoint, until the scores are reset.
  std::atomic<bool> has_failed_ = false;  // Since that was last right.
  std::mutex mutex_;                      // Guards the next.
  std::map<Variant, Known> variants_;
};

}  // namespace tare::nn
