// The search through the ways of saving memory, for one job. A step's "excess" is the number of bytes by
// which it exceeds the limit, so a step fits if its excess is at most 0.
#pragma once

#include "planning/planner.h"

namespace tare::nn {

Candidate candidate(const std::vector<StepTrace>& traces, const FittingStrategy& strategy);

/// Tries the ways to fit one job, and stores the choice in the planner.
class Planner::Search {
 public:
  enum class Goal : bool { fit, least };

  /// `traces` must come from the job's plain strategy, which must also be the planner's current choice.
  Search(Planner& planner, std::size_t job, Goal goal, std::vector<StepTrace> traces);
  void run();

 private:
  // Each of these returns whether it has found a fit.

  bool attempt_all(const MemoryPolicy& asked);
  /// Tries increasing numbers of micro-batches with `policy`. For a large model, the highest count is traced
  /// with `last_resort` instead if `policy` is unlikely to be enough.
  bool attempt_micro_batches(const MemoryPolicy& policy, const MemoryPolicy& last_resort);
  bool attempt(const MemoryPolicy& policy);
  /// Recomputes or offloads as little as is needed to fit.
  bool squeeze(FittingStrategy strategy);
  /// Pushes each strategy that has failed as far as it can go.
  bool attempt_extremes();

  enum class Outcome : std::uint8_t { fits, too_large, target_missed };
  /// Chooses `strategy` if it fits. Unless `must_fit` is set, it is also chosen if it comes closer than any
  /// so far.
  Outcome consider(const FittingStrategy& strategy, bool must_fit = false);

  void retrace(const FittingStrategy& strategy);
  /// Returns a lower bound on the excess of a step that holds all gradients at once.
  double excess_with_all_gradients() const { return lasting_excess_ + all_gradients_; }
  /// Returns whether the model is large. Its search is then coarser, or planning would take minutes.
  bool is_large() const { return negligible_bytes_ > 0; }
  bool is_hopeless(double least_excess) const { return least_excess > 0 && least_excess >= excess_; }

  // Every choice depends only on these functions, which agree across ranks by using the worst-off rank's
  // figures.

  double largest(double own) const;
  /// Returns the arena size of the replicas that share a device, estimated before their temporaries are
  /// packed.
  double arena_bytes(const std::vector<WithPolicy>& applied) const;
  /// Returns the tightness whose target is about `bytes`.
  int tightness_for(FittingStrategy strategy, double bytes) const;
  int tightest(const FittingStrategy& strategy, double most_extra_time, int most) const;

  Planner& planner_;
  Goal goal_;
  const MemoryOptions& options_;
  std::size_t job_;
  FittingStrategy plain_, traced_with_ = plain_;
  std::int64_t micro_batches_ = plain_.micro_batches;
  std::vector<StepTrace> traces_;
  double excess_;  // The excess of the chosen candidate.
  double lasting_excess_, all_gradients_, plain_share_;
  double negligible_bytes_;  // Negligible compared with the weights and their state.
  std::vector<FittingStrategy> tried_, squeezed_;
};

}  // namespace tare::nn
