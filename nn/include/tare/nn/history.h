// The scores and timings that a Trainer reports.
//
//   const nn::History history = trainer.fit(train, {.epochs = 5, .validation_data = test});
//   double best = std::ranges::min(history["val_loss"]);
#pragma once

#include <tare/core/bytes.h>

#include <cstdint>
#include <map>
#include <string_view>
#include <variant>
#include <vector>

namespace tare::nn {

/// The loss and the metrics of an epoch or a batch, by name.
///
/// The total "loss" comes first, followed by the metrics. If the model has several outputs, each output also
/// has its own scores, such as "price_loss" and "sold_accuracy". In a History, the validation scores come
/// last, with names such as "val_loss".
struct TARE_API Scores {
  std::vector<std::pair<std::string, double>> entries = {};
  /// Returns the score with this name. An unknown name throws a ValueError that lists the valid names.
  double operator[](std::string_view name) const;
  /// Returns whether there is a score with this name.
  bool contains(std::string_view name) const;
};
/// Formats the names and values of the scores on one line.
TARE_API std::string to_string(const Scores& scores);
/// Prints the names and values of the scores on one line.
TARE_API std::ostream& operator<<(std::ostream& out, const Scores& scores);

/// The duration and size of an epoch's training, not counting its validation. For a resumed epoch, it covers
/// only the part after resuming.
struct Timing {
  double seconds = 0;
  double input_seconds = 0;  ///< The part of `seconds` that was spent waiting for batches.
  std::int64_t steps = 0, samples = 0;
  /// The peak memory at the end of the epoch, as memory::stats() reports it for the fullest device. If the
  /// Trainer has a budget, this is the budget's peak.
  Bytes peak = {};
};

/// The reason why fit() returned.
enum class Ending : std::uint8_t {
  finished,     ///< It completed its `epochs`, or reached `max_steps`.
  stopped,      ///< A callback stopped it.
  out_of_time,  ///< It reached its `time_limit`.
  interrupted,  ///< A signal interrupted it. The next call continues the unfinished epoch.
};
/// Returns the name of the enumerator, such as "out_of_time".
TARE_API std::string to_string(Ending ending);

/// The record of all epochs that a Trainer has run, over all its calls of fit().
struct TARE_API History {
  std::vector<Scores> epochs = {};   ///< The scores of each epoch.
  std::vector<Timing> timings = {};  ///< The timing of each epoch.
  Ending ending = Ending::finished;  ///< The reason why the latest call of fit() returned.
  /// Returns one score's value in each epoch, skipping epochs that lack the score. Throws a ValueError if
  /// there are epochs but none has it.
  std::vector<double> operator[](std::string_view name) const;
};

/// The value of a setting to log, which is either a number or text. A bool is stored as "true" or "false".
struct Hyperparameter {
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Hyperparameter(Number number) : value(static_cast<double>(number)) {}
  Hyperparameter(bool on) : value(on ? "true" : "false") {}
  Hyperparameter(std::string words) : value(std::move(words)) {}
  Hyperparameter(const char* words) : value(words) {}
  friend bool operator==(const Hyperparameter&, const Hyperparameter&) = default;

  std::variant<double, std::string> value;
};
/// Formats the value as text.
TARE_API std::string to_string(const Hyperparameter& hyperparameter);
/// The settings of a run, by name.
using Hyperparameters = std::map<std::string, Hyperparameter>;

}  // namespace tare::nn
