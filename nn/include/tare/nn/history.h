// What training reports.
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

/// Of an epoch or a batch: "loss", then each metric by name. With several outputs, each has its own too, as
/// in "price_loss" and "sold_accuracy". In a History, "val_loss" and so on follow.
struct TARE_API Scores {
  std::vector<std::pair<std::string, double>> entries = {};
  double operator[](std::string_view name) const;
  bool contains(std::string_view name) const;
};
TARE_API std::string to_string(const Scores& scores);
TARE_API std::ostream& operator<<(std::ostream& out, const Scores& scores);

/// Of an epoch's training, without its validation. If it was resumed, of the part since then.
struct Timing {
  double seconds = 0;
  double input_seconds = 0;  ///< The part of them that it waited for batches.
  std::int64_t steps = 0, samples = 0;
  Bytes peak = {};  ///< Of its fullest device, or its budget, as memory::stats() gave it at the end.
};

/// Why fit() returned.
enum class Ending : std::uint8_t {
  finished,     ///< It has had its epochs, or its max_steps.
  stopped,      ///< By a callback.
  out_of_time,  ///< At its time_limit.
  interrupted,  ///< By a signal. The epoch is not over, and the next call goes on with it.
};
TARE_API std::string to_string(Ending ending);

struct TARE_API History {
  std::vector<Scores> epochs = {};
  std::vector<Timing> timings = {};  ///< One for each epoch.
  Ending ending = Ending::finished;  ///< Of the latest call.
  /// One score over the epochs that have it.
  std::vector<double> operator[](std::string_view name) const;
};

/// A number or some text. A bool becomes "true" or "false".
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
TARE_API std::string to_string(const Hyperparameter& hyperparameter);
using Hyperparameters = std::map<std::string, Hyperparameter>;

}  // namespace tare::nn
