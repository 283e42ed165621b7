// Trainer trains, evaluates and runs a model, like compile() and fit() in Keras. The data stays on the host,
// and moves to the device one batch at a time.
//
//   nn::Trainer trainer(model, nn::Adam(), nn::cross_entropy, {.metrics = {nn::accuracy}});
//   nn::History history = trainer.fit(train, {.epochs = 5, .validation_data = test});
//   double accuracy = trainer.evaluate(test)["accuracy"];
#pragma once

#include <tare/core/compile.h>
#include <tare/core/precision.h>
#include <tare/data/dataset.h>
#include <tare/nn/callbacks.h>
#include <tare/nn/metrics.h>
#include <tare/nn/plan.h>
#include <tare/nn/predict.h>
#include <tare/nn/strategy.h>

namespace tare::nn {

/// The loss for one output of a model with several outputs, as in `{"price", nn::mse, 0.5}`.
struct OutputLoss {
  std::string output;  ///< The name of the output. Its targets and sample weights have the same name.
  Loss loss;
  double weight = 1;  ///< The factor of this loss in the total loss.
};

/// A metric for a Trainer. If the model has several outputs, name the output too, as in `{"sold", nn::auc}`.
/// The metric skips the targets that the loss of that output ignores.
struct OutputMetric {
  /// Applies `metric` to the output with this name.
  OutputMetric(std::string output, Metric metric) : output(std::move(output)), metric(std::move(metric)) {}
  /// Applies a metric, a loss or a function to the model's only output.
  template <std::convertible_to<Metric> M>
  OutputMetric(const M& metric) : metric(metric) {}

  std::string output;
  Metric metric;
};

/// A custom training or test step. It receives this replica's part of a batch, already on the device, and is
/// traced and compiled like the built-in step.
///
/// The function returns the scores to report, by name. Each is a scalar or has one value per sample or token,
/// and Trainer reports its mean.
using StepFunction = std::function<Fields(const data::Batch& batch)>;

/// Steps that replace Trainer's built-in ones, for example to train with two optimizers.
///
/// A custom training step makes its own updates, so Trainer cannot split it into micro-batches. It must add
/// Module::penalties() and the terms of an AddedLosses to its loss itself. Trainer checks for NaN and
/// infinity at each call of backward(), and does not undo updates that the step made before the failed check.
struct CustomSteps {
  /// Runs in training mode, and must call backward() and each optimizer's step().
  StepFunction train = {};
  StepFunction test = {};  ///< Runs under NoGrad, for evaluate() and for validation.
  /// All optimizers that `train` uses. Checkpoints and callbacks need this list. For checkpoints, every
  /// module that the step writes to must also be registered in the Trainer's model.
  std::vector<Optimizer> optimizers = {};
};

/// Options for dynamic loss scaling, which Trainer uses under PrecisionPolicy::mixed_float16 so that small
/// gradients do not underflow.
///
/// backward() multiplies the loss by the scale, and then divides each gradient by the scale in float32.
/// Clipping, callbacks and custom steps therefore see the true gradients. If any gradient overflows, the
/// optimizer skips the update on all replicas and the scale is halved. All of this happens on the device, so
/// no step waits for it.
///
/// - A skipped step still counts as a step, adds to the scores and updates BatchNorm's statistics, but it
///   does not advance a learning-rate schedule.
/// - grad() is not scaled, and only optimizers skip updates. A custom step that writes weights directly must
///   check its own gradients.
/// - If the loss itself is not finite, Trainer still throws a NonFiniteError. Usually an activation has
///   exceeded 65,504, the largest float16 value, and the model needs bfloat16.
/// - If gradients overflow even at the smallest scale, fit() throws a NonFiniteError at the end of the epoch.
struct LossScaleOptions {
  double initial_scale = 32768;
  /// The scale doubles after this many consecutive steps without an overflow.
  std::int64_t dynamic_growth_steps = 2000;
};

/// The state of dynamic loss scaling, as Trainer::loss_scale() returns it. Checkpoints include this state.
struct LossScale {
  double scale = 1;                 ///< The factor by which the next step multiplies the loss.
  std::int64_t steps_at_scale = 0;  ///< The number of steps since the scale last changed.
  std::int64_t skipped_steps = 0;   ///< The number of updates skipped because of an overflow.
};

/// Options that apply to all calls of a Trainer.
struct TrainerOptions {
  /// Must be empty with CustomSteps, which report their own scores.
  std::vector<OutputMetric> metrics = {};
  Strategy strategy = {};  ///< The devices to run on. The default is a single device.
  /// The seed for dropout. By default, it is drawn from the global random stream, which set_seed() controls.
  std::optional<std::uint64_t> seed = {};
  /// Options for tracing and compiling the steps, as for compile(). A step that reads the values of its
  /// tensors runs eagerly instead, with a warning.
  CompileOptions compile = {};
  MemoryOptions memory = {};  ///< How Trainer may fit a step into the available memory.
  /// Reads batches ahead on the CPU cores that the steps leave free. For a GPU, the batches go into pinned
  /// memory, and up to two are staged on the device so that copies overlap with steps. That staging memory is
  /// outside the memory cap: it is at most 512 MiB, or 16 MiB under a cap or budget, and is freed when the
  /// call returns.
  bool prefetch = true;
  /// Throws a NonFiniteError if a loss, a gradient or a new BatchNorm statistic is NaN or infinite. In a
  /// custom step, the loss is whichever tensor backward() is called on.
  ///
  /// The failed step changes no weight, statistic or checkpoint, unless it uses MemoryOptions::early_updates.
  /// The host does not wait for a GPU to make this check. Instead the GPU skips all later steps until the
  /// host next reads a result, at a progress report or at the end of the epoch. The error gives the step. For
  /// a bad loss, Trainer also finds the first layer at fault by running the forward pass on that batch again.
  /// The Trainer stays usable.
  ///
  /// A validation loss that is not finite throws the same error, if it occurs in two consecutive epochs or in
  /// the last epoch.
  bool check_finite = true;
  /// The precision in which the model computes, in training, evaluation and prediction. Weights, their
  /// gradients, optimizer state, moving statistics, outputs, losses and metrics stay in float32, so saved
  /// files work with any policy.
  PrecisionPolicy precision = PrecisionPolicy::automatic;
  LossScaleOptions loss_scale = {};  ///< Used only under PrecisionPolicy::mixed_float16.
};

/// Options for one call of Trainer::fit(). An endless data set needs `steps_per_epoch`, `max_steps` or
/// `time_limit`.
struct FitOptions {
  std::int64_t epochs = 1;  ///< The number of epochs to train in this call.
  /// The batch size for tensors, and for a data set that is not batched yet. The default is 32. With several
  /// replicas, this is the size of the whole batch.
  std::optional<std::int64_t> batch_size = {};
  /// For tensors only: the fraction of the samples to validate on. They are taken from the end before
  /// shuffling, as time series need. If the last samples clearly hold other classes than the rest, fit()
  /// throws; set `validation_seed` in that case.
  double validation_split = 0;
  /// Makes `validation_split` choose its samples at random, with this seed.
  std::optional<std::uint64_t> validation_seed = {};
  std::optional<data::Dataset> validation_data = {};  ///< The data to evaluate on after each epoch.
  /// For tensors only: shuffles the samples in each epoch. A data set keeps its own order. This must be false
  /// for a model with a stateful recurrent layer.
  bool shuffle = true;
  /// For tensors only: a loss weight for each sample or token. A named field applies to the output with that
  /// name, and an unnamed tensor applies to every output.
  Fields sample_weight = {};
  /// Ends this call after this many steps, even in the middle of an epoch.
  std::optional<std::int64_t> max_steps = {};
  /// Ends each epoch after this many steps. The next epoch continues from the same place in the data, and the
  /// data starts again when it runs out.
  std::optional<std::int64_t> steps_per_epoch = {};
  /// Validates on at most this many batches. Endless validation data needs this option.
  std::optional<std::int64_t> validation_steps = {};
  /// Starts no new step after this much time, such as `std::chrono::hours(2)`. The last epoch is still
  /// validated.
  std::optional<std::chrono::duration<double>> time_limit = {};
  std::vector<Callback> callbacks = {};  ///< Called in this order at each event.
  /// Where and how often to save checkpoints. If the folder already holds checkpoints of this run, fit()
  /// resumes from the latest one. CheckpointOptions gives the rules.
  CheckpointOptions checkpoints = {};
};

/// Options for Trainer::evaluate().
struct EvaluateOptions {
  /// The batch size for tensors, and for a data set that is not batched yet. The default is 32.
  std::optional<std::int64_t> batch_size = {};
};

struct TrainerState;

/// Trains, evaluates and runs a model. A Trainer is a handle, and calls from several threads run one at a
/// time.
///
/// The loss of a batch is the weighted sum of each output's Loss::mean(), plus the model's regularisation
/// penalties and the terms from add_loss(). Progress goes to the log at level info, as a bar on a terminal
/// and as plain lines elsewhere.
///
/// Trainer calls your model object for as long as that object lives, so it sees later changes to the model's
/// members (see Layer). Extra forward passes for memory planning run on copies of your modules. A counter in
/// a member therefore advances once per step, but a variable captured by reference is changed by every pass.
///
/// A model that runs inside a step but is not part of the Trainer's model, such as a teacher, must be frozen
/// if it has a BatchNorm. Otherwise the step would change its statistics, and Trainer throws a ValueError.
class TARE_API Trainer {
 public:
  /// Creates a Trainer for a model with one output.
  Trainer(const Layer& model, const Optimizer& optimizer, const Loss& loss,
          const TrainerOptions& options = {});
  /// Creates a Trainer for a model with named outputs, each with its own loss.
  Trainer(const Layer& model, const Optimizer& optimizer, const std::vector<OutputLoss>& losses,
          const TrainerOptions& options = {});
  /// Creates a Trainer that runs your own training and test steps.
  Trainer(const Layer& model, const CustomSteps& steps, const TrainerOptions& options = {});

  /// Trains the model on a data set. Returns the history of all this Trainer's epochs, including those of
  /// earlier calls.
  ///
  /// If a step cannot be made to fit in memory, fit() throws OutOfMemory before the first step; see
  /// MemoryOptions.
  ///
  /// A step that fails for any reason leaves the weights, optimizer state, moving statistics, scores and
  /// random state as they were. If you then call fit() again with the same data, it continues from the failed
  /// batch in the same order. With the same `epochs` and `max_steps`, it completes the work of the failed
  /// call. The exceptions are:
  ///
  /// - Updates that an eager custom step made before it failed are kept.
  /// - With MemoryOptions::early_updates, or after a failed write of offloaded optimizer state, some weights
  ///   may already have been updated.
  /// - A GPU reports an out-of-range index only later. If the model draws random numbers during evaluation,
  ///   the random state has advanced by the time of the error.
  History fit(const data::Dataset& data, const FitOptions& options = {}) const;
  /// Trains the model on tensors whose first axis indexes the samples. In all other respects it works like
  /// fit() on a data set.
  History fit(const Fields& inputs, const Fields& targets, const FitOptions& options = {}) const;
  /// Runs one training step, and returns the scores of that batch. It waits for the device to finish.
  Scores train_on_batch(const data::Batch& batch) const;

  /// Returns the loss and the metrics over a whole data set, computed in inference mode.
  Scores evaluate(const data::Dataset& data, const EvaluateOptions& options = {}) const;
  /// Returns the loss and the metrics over all samples of these tensors, computed in inference mode.
  Scores evaluate(const Fields& inputs, const Fields& targets, const EvaluateOptions& options = {}) const;

  /// Returns the model's outputs for all samples, in order and on the host. Unlike nn::predict(), it compiles
  /// the model, and uses all the Trainer's replicas and its precision policy.
  Fields predict(const Fields& inputs, const PredictOptions& options = {}) const;
  /// Returns the model's outputs for the inputs of a data set, in order and on the host.
  Fields predict(const data::Dataset& data, const PredictOptions& options = {}) const;
  /// Returns the outputs of a model with one input and one output, in order and on the host.
  Tensor predict(const Tensor& inputs, const PredictOptions& options = {}) const;

  /// Returns how much memory fit() would need for this data, and what it would do to make the steps fit.
  ///
  /// This is a dry run that allocates no tensors. It traces the real step on a copy of your module, with
  /// weights that have a shape but no memory, and builds the layers as Module::summary() does. A model that
  /// reads the values of its tensors therefore cannot be planned. The plan does not cover predict(), whose
  /// step is fitted when it first runs.
  Plan plan(const data::Dataset& data, const PlanOptions& options = {}) const;
  /// Returns the memory plan for one batch. The batch may consist of placeholders, as in `{placeholder({64,
  /// 100}), placeholder({64}, int64)}`.
  Plan plan(const data::Batch& batch, const PlanOptions& options = {}) const;
  /// Returns the largest batch size at which a training step on this data fits in memory. It applies only the
  /// memory-saving techniques that MemoryOptions explicitly asks for. Throws OutOfMemory if even one sample
  /// does not fit.
  std::int64_t largest_batch(const data::Dataset& data, const PlanOptions& options = {}) const;
  /// Returns the largest batch size that fits, for samples shaped like those of `batch`.
  std::int64_t largest_batch(const data::Batch& batch, const PlanOptions& options = {}) const;

  /// Saves a checkpoint file. It holds everything that nn::save_checkpoint() saves, plus the History, the
  /// callbacks' notes and the position in the data.
  void save_checkpoint(const std::string& path) const;
  /// Restores the state from a Trainer's checkpoint. The next fit() continues from that state, and trains for
  /// `epochs` further epochs.
  void load_checkpoint(const std::string& path) const;

  /// Frees the compiled steps and all other device memory that the Trainer holds, except the model and the
  /// optimizer state. The Trainer stays usable, and compiles its steps again when it needs them.
  void release() const;

  /// Returns the current state of loss scaling. The scale is 1 unless the precision policy is
  /// `mixed_float16`.
  LossScale loss_scale() const;

  /// Returns a description of each training, test and prediction step that has been compiled. The list is
  /// grouped by replica, and within a replica the most recently used step comes first.
  std::vector<RecordingInfo> recordings() const;

 private:
  std::shared_ptr<TrainerState> state_;
};

}  // namespace tare::nn
