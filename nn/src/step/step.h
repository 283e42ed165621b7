// One replica's part of a step: the code that is traced.
#pragma once

#include "model/pending.h"
#include "optimizers/loss_scaler.h"
#include "optimizers/optimizer_state.h"
#include "planning/replica_plan.h"
#include "replica/per_replica.h"
#include "replica/whole_batch.h"
#include "step/objective.h"

namespace tare::nn {

/// How a replica splits up and runs its share of a step.
struct Parts {
  std::int64_t micro_batches = 1;
  /// If the whole batch was traced, each part is compared with that trace.
  WholeBatch* whole_batch = nullptr;
  /// Called between the forward and backward passes, unless there are micro-batches. If it returns true, the
  /// rest of the step is already compiled, and tracing ends there.
  std::function<bool(const Tensor& loss)> has_rest = {};
  bool offloads_state = false;
};

class StepBody {
 public:
  StepBody(Layer model, Objective objective, const TrainerOptions& options);

  /// Runs one step on this replica's samples. Predictions are returned on the host, and scores are added to
  /// totals().
  Fields run(StepKind kind, const data::Batch& samples, const Parts& parts);
  /// Traces the forward pass on placeholders for the whole batch; see Note [The whole batch]. Returns nothing
  /// if the step cannot be traced that way, for example because it is written for replicas.
  std::optional<WholeBatch> trace_whole_batch(StepKind kind, const data::Batch& batch,
                                              const FittingStrategy& fitting);
  /// Returns a number that changes whenever the library's own code would behave differently for the same
  /// batch.
  std::uint64_t version() const;
  /// Returns the running totals of the scores since they were last cleared: this replica's, or the sum over
  /// all ranks. They stay on the device, so that no step has to wait for it.
  std::shared_ptr<std::vector<Tallied>> totals(StepKind kind);

  /// Runs the forward pass of the next training step, eagerly and without side effects. Returns the sums of
  /// the loss.
  Tensor forward_only(const data::Batch& samples, std::int64_t micro_batches);

  const std::vector<Optimizer>& optimizers() const { return objective_.optimizers; }
  StatePolicy state_policy(bool offloads) const { return {shards_state_, offloads, offload_folder_}; }
  bool is_custom() const { return !objective_.update; }
  const Module& model() const { return *model_; }
  /// Whether a custom step has used an optimizer that is not listed, or written weights outside the model.
  bool has_unsaved_state() const { return has_unsaved_state_; }
  bool checks_finite() const { return checks_finite_; }
  bool has_sharded_table() const;
  bool scales_loss() const { return scaler_.has_value(); }
  std::uint64_t seed() const { return seed_; }
  /// Returns the number of committed training steps. Waits for the device.
  std::int64_t steps_done() { return counter_.read(); }
  /// Returns the loss scale, or nothing if the loss is not scaled. Waits for the device.
  std::optional<LossScale> loss_scale();
  // Call these two only outside the replicas.
  void release();
  /// Compiled programs contain the seed, so the caller must discard them too.
  void restart(std::uint64_t seed, std::int64_t steps_done, const std::optional<LossScale>& loss_scale);

 private:
  /// For training and for testing.
  using Totals = std::array<std::vector<Tallied>, 2>;
  using Part = std::function<void(const data::Batch& batch)>;

  /// Calls `part` on the batch. With micro-batches, it first runs `counting` on the batch to get whole-batch
  /// counts, and then calls `part` on each micro-batch.
  void in_parts(const data::Batch& samples, const Parts& parts, const Part& counting, const Part& part) const;

  void train(const data::Batch& samples, const Parts& parts);
  void test(const data::Batch& samples, const Parts& parts);
  Fields predict(const data::Batch& samples, const Parts& parts) const;
  void add_scores(StepKind kind, std::vector<Tallied> scores, PendingWrites& pending);

  Layer model_;
  Objective objective_;
  std::uint64_t seed_;
  bool may_split_statistics_, checks_finite_, shards_state_;
  std::string offload_folder_;
  std::atomic<bool> has_unsaved_state_ = false;
  PrecisionPolicy precision_;
  PerReplica<Totals> totals_;
  DeviceNumber<std::int64_t> counter_;  // Also selects each step's random numbers.
  std::optional<LossScaler> scaler_;
};

/// Returns the tensors of a batch: inputs, then targets, then weights.
Tensors as_list(const data::Batch& batch);

/// Concatenates each field along the batch axis.
Fields joined(const std::vector<Fields>& parts);

}  // namespace tare::nn
