// Logs for TensorBoard, and for `tare runs`. Each Trainer gets a folder of its own within the one given.
//
//   trainer.fit(train, {.epochs = 5, .callbacks = {nn::TensorBoard("runs", {.histogram_freq = 1})}});
//
// The x axis counts training steps. See docs/guide/long-runs.md.
#pragma once

#include <tare/nn/callbacks.h>

namespace tare::nn {

/// A new event file in `folder`, which is made if need be. Every call is written at once. It is a handle, and
/// any thread may use it.
class TARE_API SummaryWriter {
 public:
  explicit SummaryWriter(const std::string& folder);
  const std::string& folder() const;

  void scalar(std::string_view tag, double value, std::int64_t step) const;
  /// Of the finite elements, in 30 buckets.
  void histogram(std::string_view tag, const Tensor& values, std::int64_t step) const;
  /// [height, width], or with 1 to 4 channels. It is uint8, or else runs from 0 to 1.
  void image(std::string_view tag, const Tensor& pixels, std::int64_t step) const;
  /// A row of the HParams table. Call it once for a folder.
  void hyperparameters(const Hyperparameters& values) const;
  /// For a run that resumes: TensorBoard drops what earlier files hold beyond `step`.
  void forget_after(std::int64_t step) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

struct StepRange {
  std::int64_t first = 1, last = 1;  ///< From 1, and both included.
};

struct TensorBoardOptions {
  /// Of the run's folder; the date and time if empty. If it is taken, a number is added.
  std::string name = {};
  Hyperparameters hyperparameters = {};  ///< Beside those of Fit::hyperparameters().
  /// Every so many steps, the epoch's means so far, as "step/loss" and so on. With 0, only epochs are logged.
  std::int64_t update_freq = 0;
  std::int64_t histogram_freq = 0;  ///< Every so many epochs, a histogram of each parameter.
  /// Profiles these, into "profile.txt" and "trace.json" in the run's folder.
  std::optional<StepRange> profile_steps = {};
  /// For summaries of your own, such as images.
  std::function<void(Fit& fit, const SummaryWriter& writer)> on_epoch_end = {};
};

struct TARE_API TensorBoard : Callback {
  explicit TensorBoard(const std::string& log_dir = "runs", const TensorBoardOptions& options = {});
};

}  // namespace tare::nn
