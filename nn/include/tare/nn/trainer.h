// Trains, evaluates and runs a model. Data stays on the host, and moves to the device a batch at a time.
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

/// The loss of one output. Its targets, and its weights if it has any, have the same name.
struct OutputLoss {
  std::string output;
  Loss loss;
  double weight = 1;
};

/// A metric, with the name of its output if there are several. It leaves out what that output's loss does.
struct OutputMetric {
  OutputMetric(std::string output, Metric metric) : output(std::move(output)), metric(std::move(metric)) {}
  template <std::convertible_to<Metric> M>
  OutputMetric(const M& metric) : metric(metric) {}

  std::string output;
  Metric metric;
};

/// A step of your own. It gets this replica's share of a batch on its device, and is traced like any other.
/// Each tensor that it returns, a scalar or a value for each sample or token, is reported as a mean under its
/// name.
using StepFunction = std::function<Fields(const data::Batch& batch)>;

struct CustomSteps {
  StepFunction train = {};  ///< It calls backward() and the optimizers' step(), with Training active.
  StepFunction test = {};   ///< For evaluate() and validation, under NoGrad.
  std::vector<Optimizer> optimizers = {};  ///< All that `train` uses, for checkpoints and callbacks.
};

/// Under PrecisionPolicy::mixed_float16, gradients are computed at a multiple of their size, so that small
/// ones do not vanish. A step in which one overflows makes no update, and halves the scale.
struct LossScaleOptions {
  double initial_scale = 32768;
  std::int64_t dynamic_growth_steps = 2000;  ///< So many in a row without an overflow double it.
};

struct LossScale {
  double scale = 1;
  std::int64_t steps_at_scale = 0;
  std::int64_t skipped_steps = 0;
};

struct TrainerOptions {
  std::vector<OutputMetric> metrics = {};
  Strategy strategy = {};
  std::optional<std::uint64_t> seed =
      {};  ///< For dropout. If absent, drawn from the stream that set_seed() restarts.
  /// Steps are traced and compiled, as by compile(). A step that reads the values of its tensors runs
  /// eagerly, with a warning.
  CompileOptions compile = {};
  MemoryOptions memory = {};
  /// Read batches ahead on the cores that steps leave free, and into pinned memory for a GPU.
  bool prefetch = true;
  /// A loss, a gradient or a BatchNorm statistic that is NaN or infinite is a NonFiniteError. In a custom
  /// step, the loss is whatever backward() is called on.
  bool check_finite = true;
  /// Of the model, in all steps. Weights, statistics, outputs, losses and metrics stay in float32.
  PrecisionPolicy precision = PrecisionPolicy::automatic;
  LossScaleOptions loss_scale = {};
};

struct FitOptions {
  std::int64_t epochs = 1;
  std::optional<std::int64_t> batch_size = {};  ///< For tensors and data sets not yet batched; 32 if absent.
  /// For tensors: validate on this fraction, taken from their end before shuffling. If they are sorted by
  /// class, that is an error.
  double validation_split = 0;
  std::optional<std::uint64_t> validation_seed = {};  ///< Draw that fraction at random instead.
  std::optional<data::Dataset> validation_data = {};
  bool shuffle = true;  ///< For tensors. A data set keeps its own order.
  Fields sample_weight =
      {};  ///< For tensors: one for each sample or token. Without a name, for every output.
  std::optional<std::int64_t> max_steps =
      {};  ///< Stop after this many steps in this call, even within an epoch.
  /// End each epoch after this many. The next goes on in the data, which begins again if it runs out.
  std::optional<std::int64_t> steps_per_epoch = {};
  std::optional<std::int64_t> validation_steps = {};  ///< Validate on this many batches at most.
  /// Start no step after this long, as in std::chrono::hours(2). The last epoch is still validated.
  std::optional<std::chrono::duration<double>> time_limit = {};
  std::vector<Callback> callbacks = {};
  /// A call that finds its own in their folder goes on from the latest, to the end that it would have had.
  /// Those of other data, another model or another loss are a ValueError.
  CheckpointOptions checkpoints = {};
};

struct EvaluateOptions {
  std::optional<std::int64_t> batch_size = {};  ///< As in FitOptions.
};

struct TrainerState;

/// The loss of a batch is the weighted sum of each output's Loss::mean(), plus the model's penalties and
/// added losses. Progress goes to the log at level info: a bar on a terminal, plain lines elsewhere. Calls
/// from several threads take turns.
class TARE_API Trainer {
 public:
  Trainer(const Layer& model, const Optimizer& optimizer, const Loss& loss,
          const TrainerOptions& options = {});
  Trainer(const Layer& model, const Optimizer& optimizer, const std::vector<OutputLoss>& losses,
          const TrainerOptions& options = {});
  Trainer(const Layer& model, const CustomSteps& steps, const TrainerOptions& options = {});

  /// Returns every epoch of this trainer so far, those of earlier calls included. If it throws, a call
  /// with the same data goes on from the step that failed.
  History fit(const data::Dataset& data, const FitOptions& options = {}) const;
  History fit(const Fields& inputs, const Fields& targets, const FitOptions& options = {}) const;
  /// One step of fit(). It waits for the device, to return the batch's scores.
  Scores train_on_batch(const data::Batch& batch) const;

  Scores evaluate(const data::Dataset& data, const EvaluateOptions& options = {}) const;
  Scores evaluate(const Fields& inputs, const Fields& targets, const EvaluateOptions& options = {}) const;

  /// As nn::predict(), but compiled, on every replica, and in the trainer's precision.
  Fields predict(const Fields& inputs, const PredictOptions& options = {}) const;
  Fields predict(const data::Dataset& data, const PredictOptions& options = {}) const;
  Tensor predict(const Tensor& inputs, const PredictOptions& options = {}) const;

  /// What fit() would take, and what it would do to fit. It builds the layers as summary() does, but
  /// allocates nothing.
  Plan plan(const data::Dataset& data, const PlanOptions& options = {}) const;
  /// The same for one batch, which may be of placeholders: `{placeholder({64, 100}), placeholder({64},
  /// int64)}`.
  Plan plan(const data::Batch& batch, const PlanOptions& options = {}) const;
  /// The most samples like these on which a training step fits with nothing done to it but what was asked
  /// for. If not even one does, it throws OutOfMemory.
  std::int64_t largest_batch(const data::Dataset& data, const PlanOptions& options = {}) const;
  std::int64_t largest_batch(const data::Batch& batch, const PlanOptions& options = {}) const;

  /// As nn::save_checkpoint(), with its history, its callbacks' notes and its place in the data.
  void save_checkpoint(const std::string& path) const;
  /// The next fit() goes on from there, for as many epochs more as it is given.
  void load_checkpoint(const std::string& path) const;

  /// Frees its compiled programs and all else that it holds on a device, but not the model or the optimizer.
  /// It can go on afterwards.
  void release() const;

  /// As it stands after the steps so far. It is 1 unless the precision is mixed_float16.
  LossScale loss_scale() const;

  /// Of the training, test and prediction steps so far. Replica by replica, the one that was used last comes
  /// first.
  std::vector<RecordingInfo> recordings() const;

 private:
  std::shared_ptr<TrainerState> state_;
};

}  // namespace tare::nn
