// Compares the runs that the TensorBoard callback has logged, as `tare runs` does.
//
//   const nn::Runs runs = nn::read_runs("runs", {.sort_by = "val_accuracy"});
//   std::cout << runs;
#pragma once

#include <tare/nn/callbacks.h>

namespace tare::nn {

struct RunRecord {
  std::string name = {};    ///< Its folder, within the one that was read.
  std::string status = {};  ///< An Ending, "failed", or "unfinished" if it is running or was killed.
  std::string error = {};
  std::int64_t epochs = 0, steps = 0;
  double seconds = 0;  ///< Of training.
  Hyperparameters hyperparameters = {};
  Scores last = {}, lowest = {}, highest = {};  ///< Over its epochs.
};

struct TARE_API Runs {
  /// The best value that `run` had of the score `sorted_by`, or NaN.
  double best(const RunRecord& run) const;
  /// Every score and hyperparameter, with text guarded as by CSVLogger.
  std::string csv() const;

  std::vector<RunRecord> records = {};  ///< The best first.
  std::string sorted_by = {};
  Better mode = Better::min;
};

/// Side by side, with the hyperparameters in which they differ.
TARE_API std::string to_string(const Runs& runs);
TARE_API std::ostream& operator<<(std::ostream& out, const Runs& runs);

struct ReadRunsOptions {
  std::string sort_by = {};  ///< If empty, "val_loss", or "loss" if no run has that.
  Better mode = Better::automatic;
};

/// Those in `folder`, at any depth. One that cannot be read is left out, with a warning.
TARE_API Runs read_runs(const std::string& folder, const ReadRunsOptions& options = {});

}  // namespace tare::nn
