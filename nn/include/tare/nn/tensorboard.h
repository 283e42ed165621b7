// Writes logs for TensorBoard and for the command `tare runs`. Each Trainer logs to its own subfolder of the
// folder that you name.
//
//   trainer.fit(train, {.epochs = 5, .callbacks = {nn::TensorBoard("runs", {.histogram_freq = 1})}});
//
// View the logs with `tensorboard --logdir runs`. The x axis counts training steps.
#pragma once

#include <tare/nn/callbacks.h>

namespace tare::nn {

/// Writes your own summaries to a TensorBoard event file. Each call writes to the file immediately. A
/// SummaryWriter is a handle, and any thread may use it.
class TARE_API SummaryWriter {
 public:
  /// Starts a new event file in `folder`, and creates the folder if necessary.
  explicit SummaryWriter(const std::string& folder);
  /// Returns the folder that holds the event file.
  const std::string& folder() const;

  /// Logs one point of the curve named `tag`.
  void scalar(std::string_view tag, double value, std::int64_t step) const;
  /// Logs a histogram of the finite elements of `values`, with 30 buckets.
  void histogram(std::string_view tag, const Tensor& values, std::int64_t step) const;
  /// Logs an image of shape `[height, width]`, or `[height, width, channels]` with 1 to 4 channels. The
  /// pixels are uint8, or any other type with values from 0 to 1.
  void image(std::string_view tag, const Tensor& pixels, std::int64_t step) const;
  /// Logs this run's row of TensorBoard's HParams table. Call it only once per folder.
  void hyperparameters(const Hyperparameters& values) const;
  /// Tells TensorBoard to discard the events after `step` in the folder's earlier files. Call it when you
  /// resume a run from a checkpoint.
  void forget_after(std::int64_t step) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// A range of training steps. Steps are numbered from 1, and the range includes both ends.
struct StepRange {
  std::int64_t first = 1, last = 1;
};

/// Options for the TensorBoard callback.
struct TensorBoardOptions {
  /// The name of the run's subfolder. The default is the date and time. If the folder already exists, a
  /// number is appended.
  std::string name = {};
  /// Your own settings to log, in addition to those from Fit::hyperparameters().
  Hyperparameters hyperparameters = {};
  /// Logs the epoch's running mean scores at this interval in steps, as "step/loss" and so on. With 0, scores
  /// are logged only after each epoch.
  std::int64_t update_freq = 0;
  /// Logs a histogram of each parameter at this interval in epochs. With 0, it logs none.
  std::int64_t histogram_freq = 0;
  /// Profiles these steps, and writes "profile.txt" and "trace.json" to the run's folder.
  std::optional<StepRange> profile_steps = {};
  /// Runs after each epoch, so that you can log your own summaries, such as images.
  std::function<void(Fit& fit, const SummaryWriter& writer)> on_epoch_end = {};
};

/// A callback that logs a run to a new subfolder of `log_dir`.
///
/// After each epoch, it logs every score, the epoch number, the learning rate, the throughput, the time spent
/// waiting for input and the peak memory. It logs the hyperparameters once, and keeps a summary in `run.json`
/// for read_runs(). In a multi-process job, only rank 0 writes.
///
/// A Trainer keeps the same subfolder across calls of fit(), and when fit() resumes from its checkpoint
/// folder. After Trainer::load_checkpoint(), the callback starts a new subfolder.
struct TARE_API TensorBoard : Callback {
  explicit TensorBoard(const std::string& log_dir = "runs", const TensorBoardOptions& options = {});
};

}  // namespace tare::nn
