#include "planning/search.h"

#include <cmath>

namespace tare::nn {
namespace {

/// A program holds all its micro-batches, so their number is bounded.
constexpr std::int64_t micro_batch_counts[] = {2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64};
/// Recomputing that is asked for goes as far as about one more forward pass takes it.
constexpr double extra_time_when_asked = 0.4;

}  // namespace

Candidate candidate(const std::vector<StepTrace>& traces, const FittingStrategy& strategy) {
  Candidate made{strategy, {}};
  for (const StepTrace& trace : traces) made.plans.emplace_back(trace, strategy.policy);
  return made;
}

Planner::Search::Search(Planner& planner, std::size_t job, Goal goal, std::vector<StepTrace> traces)
    : planner_(planner),
      goal_(goal),
      options_(planner.setting_.options),
      job_(job),
      plain_(planner.plain(job)),
      traces_(std::move(traces)) {
  const Demand demand = planner.demand(job);
  excess_ = largest(demand.excess());
  lasting_excess_ = largest(demand.excess() - static_cast<double>(demand.passing_bytes));
  all_gradients_ = largest(static_cast<double>(demand.gradient_bytes));
  plain_share_ = goal == Goal::fit ? share_that_fits(demand) : 0;
}

// Early updates cost no time, but a step that fails may then have changed some weights. So they come first
// only if the gradients would take most of the headroom.
void Planner::Search::run() {
  const bool has_gpu = !traces_[0].device.is_cpu();
  const bool may_be_early = planner_.jobs_[job_].kind == StepKind::train && planner_.setting_.replicas == 1;
  const MemoryPolicy asked{.small_workspaces = options_.small_workspaces == Use::always,
                           .recomputes = options_.recompute == Use::always,
                           .offloads = has_gpu && options_.offload == Use::always,
                           .early_updates = may_be_early && options_.early_updates == Use::always};
  if (asked.recomputes || asked.offloads || asked.early_updates)
    excess_ = INFINITY;  // The plain step will not do.
  if (attempt(asked) || !options_.fit) return;

  MemoryPolicy early = asked;
  early.early_updates = may_be_early && options_.early_updates != Use::never;
  const bool gradients_come_first = lasting_excess_ + 2 * all_gradients_ > 0;
  if (!attempt_all(gradients_come_first ? early : asked) && early != asked)
    attempt_all(gradients_come_first ? asked : early);
}

bool Planner::Search::attempt_all(const MemoryPolicy& asked) {
  const bool has_gpu = !traces_[0].device.is_cpu(), may_offload = has_gpu && options_.offload != Use::never;
  micro_batches_ = plain_.micro_batches;
  if (asked.early_updates && options_.early_updates != Use::always) {
    retrace({asked, micro_batches_, plain_.offloads_state});
    if (!traces_[0].program.has_early_updates) return false;
  }
  MemoryPolicy small = asked, recomputing = asked;
  small.small_workspaces = options_.small_workspaces != Use::never;
  recomputing.recomputes = options_.recompute != Use::never;
  MemoryPolicy tiled = recomputing;
  tiled.tiles = recomputing.recomputes;
  MemoryPolicy all = tiled;
  all.small_workspaces = small.small_workspaces;
  all.small_chunks = has_gpu && small.small_workspaces;
  if (attempt(asked) || attempt(small) || attempt(recomputing) || attempt(tiled) || attempt(all)) return true;
  if (!options_.micro_batches && attempt_micro_batches(asked)) return true;
  all.tiles = all.tiles && micro_batches_ == 1;  // Micro-batches are small already.
  if (attempt(small) || attempt(all)) return true;
  all.offloads = may_offload;
  return attempt(all);
}

double Planner::Search::largest(double own) const {
  return std::ranges::max(planner_.ranks().gather("a plan", std::vector{own}))[0];
}

double Planner::Search::share_that_fits(const Demand& demand) const {
  return 1 - largest(demand.excess() / std::max(static_cast<double>(demand.passing_bytes), 1.0));
}

int Planner::Search::tightest(const MemoryPolicy& policy, double most_extra_time) const {
  return planner_.ranks().chiefs("a plan", nn::tightest(traces_[0], policy, most_extra_time));
}

void Planner::Search::retrace(const FittingStrategy& strategy) {
  const auto fixed_by = [](const FittingStrategy& each) {
    return std::tuple(each.micro_batches, each.policy.tiles, each.policy.small_chunks,
                      each.policy.early_updates);
  };
  if (fixed_by(strategy) == fixed_by(traced_with_)) return;
  traces_ = planner_.setting_.trace(planner_.jobs_[job_], strategy, planner_.dry_runs_);
  traced_with_ = strategy;
}

// They hold all gradients, even with early updates.
bool Planner::Search::attempt_micro_batches(const MemoryPolicy& policy) {
  if (is_hopeless(excess_with_all_gradients())) return false;
  const std::int64_t most = std::min(planner_.most_micro_batches(job_), std::ranges::max(micro_batch_counts));
  const double share = excess_with_all_gradients() > 0 ? 0 : plain_share_;
  for (const std::int64_t count : micro_batch_counts) {
    if (micro_batches_ >= most) break;
    if (count < most && static_cast<double>(count) * share * (policy.recomputes ? 4 : 1) < 1) continue;
    try {
      retrace({policy, std::min(count, most), plain_.offloads_state});
    } catch (const ReplicaError&) {
      throw;
    } catch (const Error& error) {
      planner_.refusals_[job_] = error.what();
      break;
    }
    micro_batches_ = std::min(count, most);
    if (attempt(policy)) return true;
  }
  return false;
}

bool Planner::Search::attempt(const MemoryPolicy& policy) {
  const FittingStrategy strategy{policy, micro_batches_, plain_.offloads_state};
  if (std::ranges::count(tried_, strategy) > 0) return false;
  tried_.push_back(strategy);
  if (!policy.early_updates && !policy.offloads && is_hopeless(excess_with_all_gradients())) return false;
  retrace(strategy);
  return policy.recomputes || policy.offloads ? squeeze(strategy) : consider(strategy);
}

bool Planner::Search::squeeze(FittingStrategy strategy) {
  const auto fits_at = [&](int tightness) {
    strategy.policy.tightness = tightness;
    return consider(strategy);
  };
  int first = 1;
  if (options_.recompute == Use::always || (options_.offload == Use::always && strategy.policy.offloads)) {
    first = tightest(strategy.policy, extra_time_when_asked);
    if (fits_at(first)) return true;
    if (!options_.fit) return false;
  }
  strategy.policy.tightness = 0;
  const double share = share_that_fits(planner_.demand(candidate(traces_, strategy), job_));
  const double estimate = std::log(std::clamp(share, 1e-9, 1.0)) / std::log(MemoryPolicy::notch);
  // The estimate is mostly right, and finding out how far it can go takes the dearest evictions.
  // These tries depend on the limit, so one that fails must not be what the smallest limit is taken from.
  constexpr int close_tries = 3;
  int tightness = std::max(first, static_cast<int>(estimate));
  for (int tries = 0; tries < close_tries && tightness <= MemoryPolicy::most_tightness; ++tries) {
    strategy.policy.tightness = tightness++;
    if (consider(strategy, true)) return true;
  }
  // The first target that is missed shows how far it can go.
  const int last = tightest(strategy.policy, INFINITY);
  if (!fits_at(last) && !fits_at(last + 1)) return false;
  while (tightness < last && !fits_at(tightness)) ++tightness;
  return true;
}

bool Planner::Search::consider(const FittingStrategy& strategy, bool must_fit) {
  Candidate made = candidate(traces_, strategy);
  const double over = largest(planner_.demand(made, job_).excess());
  const bool is_found = goal_ == Goal::fit && over <= 0;
  if (is_found || (!must_fit && over < excess_)) {
    planner_.chosen_[job_] = std::move(made);
    excess_ = over;
  }
  return is_found;
}

}  // namespace tare::nn
