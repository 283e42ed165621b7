// Code that fit() calls as it goes. Options have Keras' names and defaults.
//
//   trainer.fit(train, {.epochs = 100,
//                       .validation_data = test,
//                       .callbacks = {nn::EarlyStopping({.patience = 3, .restore_best_weights = true}),
//                                     {.on_epoch_end = [](nn::Fit& fit) { std::cout << fit.scores(); }}}});
//
// A callback keeps what it must remember in Fit::notes(). So checkpoints hold it, and one callback can serve
// several trainers at once.
#pragma once

#include <tare/nn/checkpoints.h>
#include <tare/nn/history.h>

#include <typeindex>

namespace tare::nn {

class FitCall;

/// A running call of fit(), as one callback sees it. Epochs and steps count over all calls of its Trainer.
class TARE_API Fit {
 public:
  Fit(const Fit&) = delete;
  Fit& operator=(const Fit&) = delete;

  const Module& model() const;
  /// With CustomSteps, the first of their optimizers.
  const Optimizer& optimizer() const;
  const History& history() const;
  /// Those that are complete.
  std::int64_t epochs() const { return std::ssize(history().epochs); }
  std::int64_t steps() const;
  /// Within an epoch, its means so far, for which this waits for the device. Otherwise the last epoch's.
  Scores scores() const;
  /// Of the epoch's steps since this callback last asked, so in each on_step_end of that step alone. It waits
  /// for the device, and is empty between epochs.
  Scores recent_scores();
  /// The model, optimizer, loss, batch size, seed, devices and library versions.
  Hyperparameters hyperparameters() const;
  /// Whether this call goes on from a checkpoint, or from one that failed or was interrupted.
  bool is_resumed() const;
  /// Callbacks run in every process of a job. This is the one that is to print and log.
  bool is_chief() const;

  /// As Trainer::save_checkpoint().
  void save_checkpoint(const std::string& path) const;
  /// Ends the epoch after this step, and then the call.
  void stop();
  /// They last as long as the Trainer, and are in its checkpoints.
  Notes& notes();
  /// The callback's own T, such as an open file. It is made on first use, and lasts until the call ends.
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

/// Any of the functions may be empty. They run on the thread of fit(), in the order of the list, and before
/// a checkpoint that is due. What they throw ends the call.
struct Callback {
  using Hook = std::function<void(Fit& fit)>;

  std::string name = {};  ///< Its notes go by this, and by its place among those of the same name.
  Hook on_fit_begin = {};
  Hook on_epoch_begin = {};  ///< Not again for an epoch that is resumed.
  Hook on_step_end = {};
  Hook on_epoch_end = {};
  Hook on_fit_end = {};
  std::function<void(Fit& fit, const std::exception& error)> on_failure = {};  ///< In place of the last.
};

/// Which way a score improves. `automatic` knows losses, errors and the metrics of this library by name.
enum class Better : std::uint8_t { automatic, min, max };

struct EarlyStoppingOptions {
  std::string monitor = "val_loss";
  double min_delta = 0;
  std::int64_t patience = 0;  ///< Epochs in a row without improvement.
  Better mode = Better::automatic;
  std::optional<double> baseline = {};  ///< An epoch that does not beat it uses up patience too.
  bool restore_best_weights = false;    ///< When fit() ends, early or not. They wait on the host.
  std::int64_t start_from_epoch = 0;
};

struct TARE_API EarlyStopping : Callback {
  explicit EarlyStopping(const EarlyStoppingOptions& options = {});
};

struct ModelCheckpointOptions {
  std::string monitor = "val_loss";
  bool save_best_only = false;
  Better mode = Better::automatic;
  bool save_weights_only = false;
  std::optional<double> initial_value_threshold = {};
};

/// After an epoch it saves a checkpoint to `path`, in which "{epoch}" stands for the epoch's number. To
/// resume without being told, see FitOptions::checkpoints.
struct TARE_API ModelCheckpoint : Callback {
  explicit ModelCheckpoint(const std::string& path, const ModelCheckpointOptions& options = {});
};

struct ReduceLROnPlateauOptions {
  std::string monitor = "val_loss";
  double factor = 0.1;
  std::int64_t patience = 10;
  Better mode = Better::automatic;
  double min_delta = 1e-4;
  std::int64_t cooldown = 0;
  double min_lr = 0;
};

/// The optimizer's learning rate must be a number, not a schedule.
struct TARE_API ReduceLROnPlateau : Callback {
  explicit ReduceLROnPlateau(const ReduceLROnPlateauOptions& options = {});
};

/// Sets the rate of each epoch, from its number, which starts at 0, and the rate so far. For a rate that
/// changes at each step, see schedules.h.
struct TARE_API LearningRateScheduler : Callback {
  explicit LearningRateScheduler(const std::function<double(std::int64_t epoch, double rate)>& schedule);
};

struct CSVLoggerOptions {
  char separator = ',';
  bool append = false;  ///< Keep what the file held before this Trainer first wrote to it.
};

/// A row for each epoch of the History, numbered from 1. A name that a spreadsheet would take for a formula
/// gets an apostrophe in front.
struct TARE_API CSVLogger : Callback {
  explicit CSVLogger(const std::string& path, const CSVLoggerOptions& options = {});
};

}  // namespace tare::nn
