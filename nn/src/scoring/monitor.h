// The score that a callback watches.
#pragma once

#include <tare/nn/callbacks.h>

namespace tare::nn {

/// Returns `mode`, or infers it from the score's name if it is automatic. Throws a ValueError that names
/// `caller` if it cannot be inferred.
Better direction_of(std::string_view caller, const std::string& score, Better mode);

class Monitor {
 public:
  Monitor(std::string caller, std::string score, Better mode, double min_delta = 0);

  const std::string& name() const { return score_; }
  /// Returns the score of the last epoch.
  double value(const Fit& fit) const;
  /// Returns whether `value` is better than `other` by more than min_delta. A NaN is never better.
  bool beats(double value, double other) const { return sign_ * value - min_delta_ > sign_ * other; }
  /// Returns the best value in the callback's notes, or the worst possible value if there is none yet.
  double best(Fit& fit) const;

 private:
  std::string caller_, score_;
  double sign_, min_delta_;
};

}  // namespace tare::nn
