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

/// How a replica goes through its samples.
struct Parts {
  std::int64_t micro_batches = 1;
  WholeBatch* whole_batch = nullptr;  ///< If it has been traced, each part is compared with it.
  /// Asked between the forward and the backward pass, unless there are micro-batches. If it says that it has
  /// the rest of the step already, the step ends there.
  std::function<bool(const Tensor& loss)> has_rest = {};
  bool offloads_state = false;
};

class StepBody {
 public:
  StepBody(Layer model, Objective objective, const TrainerOptions& options);

  /// On this replica's samples. A prediction is returned, on the host; scores are added to totals().
  Fields run(StepKind kind, const data::Batch& samples, const Parts& parts);
  /// Traces the forward pass on placeholders for all samples. See Note [The whole batch]. Absent if the step
  /// cannot be traced so, as when it is written for replicas.
  std::optional<WholeBatch> trace_whole_batch(StepKind kind, const data::Batch& batch,
                                              const FittingStrategy& fitting);
  /// It changes whenever the library's own code would do other things for the same batch.
  std::uint64_t version() const;
  /// This replica's, or those of all ranks, since they were last cleared. They stay on the device, so that no
  /// step waits for it.
  std::shared_ptr<std::vector<Tallied>> totals(StepKind kind);

  /// The forward pass of the next training step, eagerly and without any effect. It gives the sums of the
  /// loss.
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
  /// The training steps that were committed. It waits for the device.
  std::int64_t steps_done() { return counter_.read(); }
  /// Absent if the loss is not scaled. It waits too.
  std::optional<LossScale> loss_scale();
  // These two are for outside the replicas.
  void release();
  /// Compiled programs hold the seed, so they must go too.
  void restart(std::uint64_t seed, std::int64_t steps_done, const std::optional<LossScale>& loss_scale);

 private:
  /// For training and for testing.
  using Totals = std::array<std::vector<Tallied>, 2>;
  using Part = std::function<void(const data::Batch& batch)>;

  /// Calls `part` for the batch, or `counting` for it and `part` for each of its micro-batches.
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
  DeviceNumber<std::int64_t> counter_;  // Keys the random numbers of a step.
  std::optional<LossScaler> scaler_;
};

/// The tensors of a batch: inputs, targets, then weights.
Tensors as_list(const data::Batch& batch);

/// Joins each field along the samples.
Fields joined(const std::vector<Fields>& parts);

}  // namespace tare::nn
