// Callbacks are functions that fit() calls during training. The options of the built-in callbacks have the
// same names and defaults as in Keras.
//
//   trainer.fit(train, {.epochs = 100,
//                       .validation_data = test,
//                       .callbacks = {nn::EarlyStopping({.patience = 3, .restore_best_weights = true}),
//                                     {.on_epoch_end = [](nn::Fit& fit) { std::cout << fit.scores(); }}}});
//
// A callback should keep its state in Fit::notes(), not in captured variables. Checkpoints then include that
// state, and several Trainers can use the same callback at once.
#pragma once

#include <tare/nn/checkpoints.h>
#include <tare/nn/history.h>

#include <typeindex>

namespace tare::nn {

class FitCall;

/// A callback's view of the running call of Trainer::fit(). Epochs and steps are counted over all calls on
/// that Trainer.
class TARE_API Fit {
 public:
  Fit(const Fit&) = delete;
  Fit& operator=(const Fit&) = delete;

  /// Returns the model that is being trained.
  const Module& model() const;
  /// Returns the Trainer's optimizer. With CustomSteps, it returns the first of CustomSteps::optimizers.
  const Optimizer& optimizer() const;
  /// Returns the scores and timings of all completed epochs.
  const History& history() const;
  /// Returns the number of completed epochs.
  std::int64_t epochs() const { return std::ssize(history().epochs); }
  /// Returns the number of completed training steps.
  std::int64_t steps() const;
  /// During an epoch, returns that epoch's mean scores so far, and has to wait for the device. Between
  /// epochs, returns the scores of the last epoch.
  Scores scores() const;
  /// Returns the mean scores of the current epoch's steps since this callback last called this function. If
  /// you call it in every `on_step_end`, you get the scores of each single step. It waits for the device, and
  /// returns no scores between epochs.
  Scores recent_scores();
  /// Returns a description of the run: the model, optimizer, loss, batch size, seed, devices and library
  /// versions.
  Hyperparameters hyperparameters() const;
  /// Returns whether this call continues from a checkpoint, or from an earlier call that failed or was
  /// interrupted.
  bool is_resumed() const;
  /// Returns whether this process is rank 0. Callbacks run in every process of a job, and only rank 0 should
  /// print and write logs.
  bool is_chief() const;

  /// Saves a checkpoint, as Trainer::save_checkpoint() does.
  void save_checkpoint(const std::string& path) const;
  /// Ends the epoch after the current step, and then makes fit() return. If one rank calls this, all ranks
  /// stop.
  void stop();
  /// Returns this callback's persistent state. The notes last as long as the Trainer, and are saved in its
  /// checkpoints.
  Notes& notes();
  /// Returns this callback's own object of type `T`, such as an open file. The object is default-constructed
  /// on first use, and destroyed when fit() returns.
  template <class T>
  T& local() {
    std::shared_ptr<void>& slot = locals_[typeid(T)];
    if (slot == nullptr) slot = std::make_shared<T>();
    return *static_cast<T*>(slot.get());
  }

 private:
  friend class FitCall;
  Fit(FitCall& call, std::string key) : call_(call), key_(std::move(key)) {}

  FitCall& call_;
  std::string key_;
  std::map<std::type_index, std::shared_ptr<void>> locals_;
};

/// A set of hooks that Trainer::fit() calls. Set only those that you need.
///
/// Hooks run on the thread that called fit(), in the order of FitOptions::callbacks, and before any
/// checkpoint that is due at that point. An exception from a hook ends the call of fit().
struct Callback {
  using Hook = std::function<void(Fit& fit)>;

  /// Identifies the callback's notes in a checkpoint. Callbacks with the same name are told apart by their
  /// order.
  std::string name = {};
  Hook on_fit_begin = {};    ///< Runs at the start of fit(), after any checkpoint has been restored.
  Hook on_epoch_begin = {};  ///< Runs before each epoch, but not again when an epoch is resumed.
  Hook on_step_end = {};     ///< Runs after each training step.
  Hook on_epoch_end = {};    ///< Runs after each epoch and its validation.
  Hook on_fit_end = {};      ///< Runs before fit() returns.
  /// Runs instead of `on_fit_end` if fit() throws.
  std::function<void(Fit& fit, const std::exception& error)> on_failure = {};
};

/// Whether a lower (`min`) or a higher (`max`) score is better. `automatic` decides from the score's name. It
/// recognises losses, errors and the built-in metrics, and any other name throws a ValueError.
enum class Better : std::uint8_t { automatic, min, max };

/// Options for EarlyStopping.
struct EarlyStoppingOptions {
  std::string monitor = "val_loss";  ///< The score to watch. If it does not exist, fit() throws.
  double min_delta = 0;  ///< A score must beat the best by more than this to count as an improvement.
  /// Training stops after this many consecutive epochs without improvement.
  std::int64_t patience = 0;
  Better mode = Better::automatic;
  /// An epoch whose score does not beat this value also counts against `patience`.
  std::optional<double> baseline = {};
  /// Restores the weights of the best epoch when fit() ends, whether or not it stopped early. Until then, a
  /// copy of those weights is kept on the host.
  bool restore_best_weights = false;
  std::int64_t start_from_epoch = 0;  ///< The number of initial epochs to ignore.
};

/// A callback that stops training when a score no longer improves.
struct TARE_API EarlyStopping : Callback {
  explicit EarlyStopping(const EarlyStoppingOptions& options = {});
};

/// Options for ModelCheckpoint.
struct ModelCheckpointOptions {
  /// The score for `save_best_only`. If it does not exist, fit() throws.
  std::string monitor = "val_loss";
  bool save_best_only = false;  ///< Saves only after an epoch with the best score so far.
  Better mode = Better::automatic;
  bool save_weights_only = false;  ///< Saves with nn::save(), and so without the training state.
  /// With `save_best_only`, the score must also beat this value.
  std::optional<double> initial_value_threshold = {};
};

/// A callback that saves a checkpoint to `path` after each epoch. It replaces `{epoch}` in the path with the
/// epoch's number, counted from 1. fit() does not resume from these files; for automatic resuming, use
/// FitOptions::checkpoints.
struct TARE_API ModelCheckpoint : Callback {
  explicit ModelCheckpoint(const std::string& path, const ModelCheckpointOptions& options = {});
};

/// Options for ReduceLROnPlateau.
struct ReduceLROnPlateauOptions {
  std::string monitor = "val_loss";  ///< The score to watch. If it does not exist, fit() throws.
  double factor = 0.1;               ///< Each reduction multiplies the learning rate by this factor.
  std::int64_t patience = 10;        ///< The number of epochs without improvement before a reduction.
  Better mode = Better::automatic;
  /// A score must beat the best by more than this to count as an improvement.
  double min_delta = 1e-4;
  std::int64_t cooldown = 0;  ///< The number of epochs to wait after a reduction before counting again.
  double min_lr = 0;          ///< The learning rate is never reduced below this value.
};

/// A callback that lowers the learning rate when a score no longer improves. The optimizer's learning rate
/// must be a number, not a schedule.
struct TARE_API ReduceLROnPlateau : Callback {
  explicit ReduceLROnPlateau(const ReduceLROnPlateauOptions& options = {});
};

/// A callback that sets the learning rate to `schedule(epoch, rate)` before each epoch. `epoch` counts from
/// 0, and `rate` is the current learning rate. The optimizer's learning rate must be a number. To change the
/// rate at every step, use a schedule from schedules.h instead.
struct TARE_API LearningRateScheduler : Callback {
  explicit LearningRateScheduler(const std::function<double(std::int64_t epoch, double rate)>& schedule);
};

/// Options for CSVLogger.
struct CSVLoggerOptions {
  char separator = ',';
  bool append = false;  ///< Keeps what the file held before this Trainer first wrote to it.
};

/// A callback that writes a CSV file with one row of scores per epoch. Epochs are numbered from 1, and only
/// rank 0 writes.
///
/// Text that starts with `=`, `+`, `-` or `@` gets a leading apostrophe, so that a spreadsheet does not run
/// it as a formula. Bytes that are not valid UTF-8 are written as U+FFFD.
struct TARE_API CSVLogger : Callback {
  explicit CSVLogger(const std::string& path, const CSVLoggerOptions& options = {});
};

}  // namespace tare::nn
