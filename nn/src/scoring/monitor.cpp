#include "scoring/monitor.h"

#include <cmath>

#include "base/fail.h"

namespace tare::nn {

Better direction_of(std::string_view caller, const std::string& score, Better mode) {
  if (mode != Better::automatic) return mode;
  const auto is_any_of = [&](std::initializer_list<std::string_view> kinds) {
    return std::ranges::any_of(
        kinds, [&](std::string_view kind) { return score == kind || score.ends_with(text("_{}", kind)); });
  };
  if (is_any_of({"loss", "error", "mse", "rmse", "mae", "huber", "entropy", "perplexity", "ctc"}))
    return Better::min;
  if (is_any_of({"accuracy", "acc", "precision", "recall", "auc", "f1", "iou"})) return Better::max;
  fail<ValueError>("{}: cannot tell whether '{}' should fall or rise; set `mode` to min or max", caller,
                   score);
}

Monitor::Monitor(std::string caller, std::string score, Better mode, double min_delta)
    : caller_(std::move(caller)),
      score_(std::move(score)),
      sign_(direction_of(caller_, score_, mode) == Better::max ? 1 : -1),
      min_delta_(min_delta) {
  if (!(min_delta >= 0))
    fail<ValueError>("{}: got a min_delta of {}, expected at least 0", caller_, min_delta);
}

double Monitor::value(const Fit& fit) const {
  try {
    return fit.scores()[score_];
  } catch (const ValueError& error) {
    fail<ValueError>("{}: {}{}", caller_, error.what(),
                     score_.starts_with("val_") ? "; scores that start with val_ need validation data" : "");
  }
}

double Monitor::best(Fit& fit) const {
  const auto& numbers = fit.notes().numbers;
  return numbers.contains("best") ? numbers.at("best") : -sign_ * INFINITY;
}

}  // namespace tare::nn
