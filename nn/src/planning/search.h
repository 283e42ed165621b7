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
  /// `policy` is for as many as may do by themselves, and `last_resort` for the most that there can be.
  bool attempt_micro_batches(const MemoryPolicy& policy, const MemoryPolicy& last_resort);
  bool attempt(const MemoryPolicy& policy);
  /// As little as will do.
  bool squeeze(FittingStrategy strategy);
  /// Takes each strategy that has failed as far as it goes.
  bool attempt_extremes();

  enum class Outcome : std::uint8_t { fits, too_large, target_missed };
  /// Keeps it if it fits or, unless it `must_fit`, comes closer than any so far.
  Outcome consider(const FittingStrategy& strategy, bool must_fit = false);

  void retrace(const FittingStrategy& strategy);
  /// The least excess of a step that holds all gradients at once.
  double excess_with_all_gradients() const { return lasting_excess_ + all_gradients_; }
  /// Its search is coarser, or planning would take minutes.
  bool is_large() const { return negligible_bytes_ > 0; }
  bool is_hopeless(double least_excess) const { return least_excess > 0 && least_excess >= excess_; }

  // Every choice follows from these, and they are those of the rank that is worst off.

  double largest(double own) const;
  /// Of the replicas that share a device, before their temporaries are packed.
  double arena_bytes(const std::vector<WithPolicy>& applied) const;
  /// The tightness whose target is about this size.
  int tightness_for(FittingStrategy strategy, double bytes) const;
  int tightest(const FittingStrategy& strategy, double most_extra_time, int most) const;

  Planner& planner_;
  Goal goal_;
  const MemoryOptions& options_;
  std::size_t job_;
  FittingStrategy plain_, traced_with_ = plain_;
  std::int64_t micro_batches_ = plain_.micro_batches;
  std::vector<StepTrace> traces_;
  double excess_;  // Of the one that is chosen.
  double lasting_excess_, all_gradients_, plain_share_;
  double negligible_bytes_;  // Beside the weights and their state.
  std::vector<FittingStrategy> tried_, squeezed_;
};

}  // namespace tare::nn
