// Trains, evaluates and runs a model. Data stays on the host, and moves to the device a batch at a time.
//
//   nn::Trainer trainer(model, nn::Adam(), nn::cross_entropy, {.metrics = {nn::accuracy}});
//   nn::History history = trainer.fit(train, {.epochs = 5, .validation_data = test});
//   double accuracy = trainer.evaluate(test)["accuracy"];
#pragma once

#include <tare/data/dataset.h>
#include <tare/nn/optimizers.h>
#include <tare/nn/strategy.h>

#include <tare/core/compile.h>
#include <optional>
#include <string_view>
#include <vector>

namespace tare::nn {

/// Means over an epoch or a batch: "loss", then each metric by name. In a History, "val_loss" and so on
/// follow.
struct Scores {
  std::vector<std::pair<std::string, double>> entries = {};
  double operator[](std::string_view name) const;
};
std::string to_string(const Scores& scores);
std::ostream& operator<<(std::ostream& out, const Scores& scores);

struct History {
  std::vector<Scores> epochs = {};
  /// One score over the epochs that have it.
  std::vector<double> operator[](std::string_view name) const;
};

struct TrainerOptions {
  std::vector<Metric> metrics = {};
  Strategy strategy = {};
  std::optional<std::uint64_t> seed =
      {};  ///< For dropout. If absent, drawn from the stream that set_seed() restarts.
  /// Steps are recorded and replayed, as by compile(). A model that cannot be recorded runs eagerly, with a
  /// warning.
  CompileOptions compile = {};
};

struct FitOptions {
  std::int64_t epochs = 1;
  std::optional<std::int64_t> batch_size = {};  ///< For tensors and data sets not yet batched; 32 if absent.
  std::optional<data::Dataset> validation_data = {};
  bool shuffle = true;  ///< For tensors. A data set keeps its own order.
  std::optional<std::int64_t> max_steps =
      {};  ///< Stop after this many steps in this call, even within an epoch.
};

struct EvaluateOptions {
  std::optional<std::int64_t> batch_size = {};  ///< As in FitOptions.
};
using PredictOptions = EvaluateOptions;

/// The loss of a batch is the sum of its values, times the batch's weights if it has any, divided by their
/// number. Metrics are plain means. Progress goes to the log at level info: a bar on a terminal, plain lines
/// elsewhere.
/// Calls from several threads take turns.
class Trainer {
 public:
  Trainer(const Layer& model, const Optimizer& optimizer, const Loss& loss,
          const TrainerOptions& options = {});

  /// Returns every epoch of this trainer so far, those of earlier calls included.
  History fit(const data::Dataset& data, const FitOptions& options = {}) const;
  History fit(const Tensor& inputs, const Tensor& targets, const FitOptions& options = {}) const;
  /// One step of fit(). It waits for the device, to return the batch's scores.
  Scores train_on_batch(const data::Batch& batch) const;

  Scores evaluate(const data::Dataset& data, const EvaluateOptions& options = {}) const;
  Scores evaluate(const Tensor& inputs, const Tensor& targets, const EvaluateOptions& options = {}) const;

  /// The outputs for all samples, in order, on the host.
  Tensor predict(const data::Dataset& data, const PredictOptions& options = {}) const;
  Tensor predict(const Tensor& inputs, const PredictOptions& options = {}) const;

  /// Of the training, test and prediction steps so far; the one that was used last comes first.
  std::vector<RecordingInfo> recordings() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tare::nn
