// The score that a callback watches.
#pragma once

#include <tare/nn/callbacks.h>

namespace tare::nn {

/// `mode`, unless it is automatic. If the name does not tell, it is an error of `caller`.
Better direction_of(std::string_view caller, const std::string& score, Better mode);

class Monitor {
 public:
  Monitor(std::string caller, std::string score, Better mode, double min_delta = 0);

  const std::string& name() const { return score_; }
  /// Of the last epoch.
  double value(const Fit& fit) const;
  /// A NaN beats nothing.
  bool beats(double value, double other) const { return sign_ * value - min_delta_ > sign_ * other; }
  /// The best in the callback's notes, or else what anything beats.
  double best(Fit& fit) const;

 private:
  std::string caller_, score_;
  double sign_, min_delta_;
};

}  // namespace tare::nn
