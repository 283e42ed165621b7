// Reads and compares the runs that the TensorBoard callback has logged, as the command `tare runs` does.
//
//   const nn::Runs runs = nn::read_runs("runs", {.sort_by = "val_accuracy"});
//   std::cout << runs;
#pragma once

#include <tare/nn/callbacks.h>

namespace tare::nn {

/// The summary of one run, read from the `run.json` in its folder.
struct RunRecord {
  std::string name = {};  ///< The run's folder, relative to the folder that was read.
  /// The name of an Ending, or "failed" if fit() threw, or "unfinished" if the run is still in progress or
  /// was killed.
  std::string status = {};
  std::string error = {};  ///< The error message of a failed run.
  std::int64_t epochs = 0, steps = 0;
  double seconds = 0;  ///< The time spent training, not counting validation.
  Hyperparameters hyperparameters = {};
  /// Each score's last, lowest and highest value over the run's epochs.
  Scores last = {}, lowest = {}, highest = {};
};

/// A sorted list of runs, as read_runs() returns it.
struct TARE_API Runs {
  /// Returns the best value of the score `sorted_by` in any epoch of `run`, or NaN if the run lacks that
  /// score.
  double best(const RunRecord& run) const;
  /// Returns a CSV table with all scores and hyperparameters of every run. Text that a spreadsheet would run
  /// as a formula gets a leading apostrophe, as with CSVLogger.
  std::string csv() const;

  std::vector<RunRecord> records = {};  ///< The runs, best first.
  std::string sorted_by = {};           ///< The name of the score by which the runs are sorted.
  Better mode = Better::min;            ///< Whether lower or higher values of that score are better.
};

/// Formats the runs as a table of their last scores and of the hyperparameters that differ between them.
/// Control characters and bytes that are not valid UTF-8 are shown as `\xNN`.
TARE_API std::string to_string(const Runs& runs);
/// Prints the runs as a table of their last scores and of the hyperparameters that differ between them.
TARE_API std::ostream& operator<<(std::ostream& out, const Runs& runs);

/// Options for read_runs().
struct ReadRunsOptions {
  /// The score to sort by. The default is "val_loss", or "loss" if no run has a "val_loss".
  std::string sort_by = {};
  Better mode = Better::automatic;
};

/// Returns the runs in `folder` and its subfolders, sorted by each run's best value of one score. A run that
/// cannot be read is skipped with a warning.
TARE_API Runs read_runs(const std::string& folder, const ReadRunsOptions& options = {});

}  // namespace tare::nn
