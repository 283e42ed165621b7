#pragma once

#include "planning/planner.h"

namespace tare::nn {

Candidate candidate(const std::vector<StepTrace>& traces, const FittingStrategy& strategy);

/// Tries the ways to fit one job, and leaves its choice with the planner.
class Planner::Search {
 public:
  enum class Goal : bool { fit, least };

  /// `traces` are those of the job's plain strategy, which must be the one that is chosen so far.
  Search(Planner& planner, std::size_t job, Goal goal, std::vector<StepTrace> traces);
  void run();

 private:
  // Each of these returns whether it has found a fit.

  bool attempt_all(const MemoryPolicy& asked);
  bool attempt_micro_batches(const MemoryPolicy& policy);
  bool attempt(const MemoryPolicy& policy);
  /// As little as will do.
  bool squeeze(FittingStrategy strategy);
  /// Keeps it if it fits or, unless it `must_fit`, comes closer than any so far.
  bool consider(const FittingStrategy& strategy, bool must_fit = false);

  void retrace(const FittingStrategy& strategy);
  /// The least excess of a step that holds all gradients at once.
  double excess_with_all_gradients() const { return lasting_excess_ + all_gradients_; }
  bool is_hopeless(double least_excess) const { return least_excess > 0 && least_excess >= excess_; }

  // Every choice follows from these, and they are those of the rank that is worst off.

  double largest(double own) const;
  /// Of the arena.
  double share_that_fits(const Demand& demand) const;
  int tightest(const MemoryPolicy& policy, double most_extra_time) const;

  Planner& planner_;
  Goal goal_;
  const MemoryOptions& options_;
  std::size_t job_;
  FittingStrategy plain_, traced_with_ = plain_;
  std::int64_t micro_batches_ = plain_.micro_batches;
  std::vector<StepTrace> traces_;
  double excess_;  // Of the one that is chosen.
  double lasting_excess_, all_gradients_, plain_share_;
  std::vector<FittingStrategy> tried_;
};

}  // namespace tare::nn
