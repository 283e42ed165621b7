#include "planning/search.h"

#include <cmath>

namespace tare::nn {
namespace {

/// A compiled program contains all its micro-batches unrolled, so their number is bounded.
constexpr std::int64_t micro_batch_counts[] = {2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64};
/// Recomputation that the user forces may cost about as much as one more forward pass.
constexpr double extra_time_when_asked = 0.4;
/// Finding a step's smallest size means trying the most expensive evictions. For a large model, the search
/// skips those that could save no more than this share of the weights and optimizer state.
constexpr double negligible_share = 0.03;
constexpr std::size_t large_model_bytes = std::size_t{2} << 30U;
constexpr int coarse_notches = 8;
/// The possible error of a bound on the excess, since candidates differ in their constants and page rounding.
constexpr double slack_of_bounds = 16 << 20;

std::vector<WithPolicy> with_policy(const std::vector<StepTrace>& traces, const MemoryPolicy& policy) {
  std::vector<WithPolicy> all;
  all.reserve(traces.size());
  for (const StepTrace& trace : traces) all.emplace_back(trace, policy);
  return all;
}

}  // namespace

Candidate candidate(const std::vector<StepTrace>& traces, const FittingStrategy& strategy) {
  Candidate made{strategy, {}};
  for (const StepTrace& trace : traces) made.plans.emplace_back(trace, WithPolicy(trace, strategy.policy));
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
  lasting_excess_ = largest(demand.excess() - static_cast<double>(demand.temporary_bytes));
  all_gradients_ = largest(static_cast<double>(demand.gradient_bytes));
  plain_share_ =
      goal == Goal::fit
          ? 1 - largest(demand.excess() / std::max(static_cast<double>(demand.temporary_bytes), 1.0))
          : 0;
  negligible_bytes_ = demand.persistent_bytes < large_model_bytes
                          ? 0
                          : static_cast<double>(demand.persistent_bytes) * negligible_share;
  negligible_bytes_ = largest(negligible_bytes_);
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
    excess_ = INFINITY;  // The options rule out the plain step.
  if (attempt(asked) || !options_.fit) return;
  const bool has_offloading_left = planner_.has_offloading_left();
  if (has_offloading_left && lasting_excess_ > 0) return;

  MemoryPolicy early = asked;
  early.early_updates = asked.early_updates || (may_be_early && options_.early_updates != Use::never &&
                                                (lasting_excess_ <= 0 || all_gradients_ > negligible_bytes_));
  const bool gradients_come_first = lasting_excess_ + 2 * all_gradients_ > 0;
  if (attempt_all(gradients_come_first ? early : asked)) return;
  if (early != asked && attempt_all(gradients_come_first ? asked : early)) return;
  if (!has_offloading_left) attempt_extremes();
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
  const MemoryPolicy unsplit = all;
  all.tiles = false;  // Micro-batches are small already.
  // Micro-batches hold all gradients, so they gain nothing from early updates.
  const bool may_split =
      !options_.micro_batches && (!asked.early_updates || options_.early_updates == Use::always);
  if (may_split && attempt_micro_batches(asked, all)) return true;
  if (micro_batches_ == 1) all = unsplit;
  small.small_chunks = traced_with_.policy.small_chunks && micro_batches_ > 1;
  if (attempt(small) || attempt(all)) return true;
  all.offloads = may_offload;
  return attempt(all);
}

double Planner::Search::largest(double own) const {
  return std::ranges::max(planner_.ranks().gather("a plan", std::vector{own}))[0];
}

double Planner::Search::arena_bytes(const std::vector<WithPolicy>& applied) const {
  double bytes = 0;
  for (const WithPolicy& each : applied) {
    const auto own = static_cast<double>(each.evicted.peak_bytes);
    bytes = traces_[0].device.is_cpu() ? bytes + own : std::max(bytes, own);
  }
  return largest(bytes);
}

int Planner::Search::tightness_for(FittingStrategy strategy, double bytes) const {
  strategy.policy.tightness = 0;
  const double share = bytes / std::max(arena_bytes(with_policy(traces_, strategy.policy)), 1.0);
  const double notches = std::log(std::clamp(share, 1e-9, 1.0)) / std::log(MemoryPolicy::notch);
  return std::min(static_cast<int>(notches), MemoryPolicy::most_tightness);
}

int Planner::Search::tightest(const FittingStrategy& strategy, double most_extra_time, int most) const {
  // All micro-batches after the first are alike, so it is enough to look at a few.
  constexpr std::size_t typical_micro_batches = 3;
  StepTrace start = traces_[0];
  std::vector<Instruction>& instructions = start.program.instructions;
  if (is_large())
    instructions.resize(
        std::min(instructions.size(), instructions.size() * typical_micro_batches / strategy.micro_batches));
  return planner_.ranks().from_chief(
      "a plan", nn::tightest(start, strategy.policy, most_extra_time, most, is_large() ? coarse_notches : 1));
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

// For a large model, this skips the counts that cannot fit.
bool Planner::Search::attempt_micro_batches(const MemoryPolicy& policy, const MemoryPolicy& last_resort) {
  if (is_hopeless(excess_with_all_gradients()) || (is_large() && excess_with_all_gradients() > 0))
    return false;
  const std::int64_t most = std::min(planner_.most_micro_batches(job_), std::ranges::max(micro_batch_counts));
  const double share = excess_with_all_gradients() > 0 ? 0 : plain_share_;
  for (const std::int64_t count : micro_batch_counts) {
    if (micro_batches_ >= most) break;
    const bool may_do = static_cast<double>(std::min(count, most)) * share * (policy.recomputes ? 4 : 1) >= 1;
    if (count < most && !may_do) continue;
    // Tracing many micro-batches of a large model is slow, so it is done once.
    const bool skips_policy = !may_do && is_large();
    try {
      retrace({skips_policy ? last_resort : policy, std::min(count, most), plain_.offloads_state});
    } catch (const ReplicaError&) {
      throw;
    } catch (const Error& error) {
      planner_.refusals_[job_] = error.what();
      break;
    }
    micro_batches_ = std::min(count, most);
    if (!skips_policy && attempt(policy)) return true;
  }
  return false;
}

bool Planner::Search::attempt(const MemoryPolicy& policy) {
  const FittingStrategy strategy{policy, micro_batches_, plain_.offloads_state};
  if (std::ranges::count(tried_, strategy) > 0) return false;
  tried_.push_back(strategy);
  if (!policy.early_updates && !policy.offloads && is_hopeless(excess_with_all_gradients())) return false;
  if (policy.recomputes || policy.offloads) return squeeze(strategy);
  retrace(strategy);
  return consider(strategy) == Outcome::fits;
}

bool Planner::Search::squeeze(FittingStrategy strategy) {
  squeezed_.push_back(strategy);
  int& tightness = strategy.policy.tightness;
  if (options_.recompute == Use::always || (options_.offload == Use::always && strategy.policy.offloads)) {
    retrace(strategy);
    tightness = tightest(strategy, extra_time_when_asked, MemoryPolicy::most_tightness);
    if (consider(strategy) == Outcome::fits) return true;
  }
  if (!options_.fit || goal_ == Goal::least || lasting_excess_ > 0) return false;
  retrace(strategy);
  // These attempts depend on the limit, so a failed one must not determine the smallest limit that is
  // reported.
  Outcome outcome = Outcome::too_large;
  for (tightness = std::max({1, tightness, tightness_for(strategy, -lasting_excess_)});
       outcome == Outcome::too_large && tightness <= MemoryPolicy::most_tightness; ++tightness)
    outcome = consider(strategy, true);
  return outcome == Outcome::fits;
}

bool Planner::Search::attempt_extremes() {
  const auto is_negligible = [&] {
    const Demand demand = planner_.demand(job_);
    return largest(static_cast<double>(demand.temporary_bytes) -
                   static_cast<double>(demand.gradient_bytes)) <= negligible_bytes_;
  };
  // For a large model, try only the strongest strategy of each kind, and stop once the temporaries are
  // negligible.
  if (is_large()) {
    const auto kind = [](const FittingStrategy& each) {
      return std::tuple(each.policy.early_updates, each.micro_batches,
                        each.policy.offloads && each.micro_batches == 1);
    };
    std::ranges::reverse(squeezed_);
    std::ranges::stable_sort(squeezed_, std::greater(), kind);
    squeezed_.erase(std::ranges::unique(squeezed_, {}, kind).begin(), squeezed_.end());
  }
  for (FittingStrategy strategy : squeezed_) {
    if (!strategy.policy.early_updates && !strategy.policy.offloads &&
        is_hopeless(excess_with_all_gradients()))
      continue;
    retrace(strategy);
    const double gradients = largest(static_cast<double>(traces_[0].gradient_bytes()));
    const int most = is_large() ? tightness_for(strategy, gradients + 0.8 * negligible_bytes_)
                                : MemoryPolicy::most_tightness;
    // The first missed target shows how far the strategy can go.
    const int last = tightest(strategy, INFINITY, most);
    for (int tightness = last; tightness <= (last < most && !is_large() ? last + 1 : last); ++tightness) {
      strategy.policy.tightness = tightness;
      if (consider(strategy) == Outcome::fits) return true;
    }
    if (is_large() && is_negligible()) break;
  }
  return false;
}

Planner::Search::Outcome Planner::Search::consider(const FittingStrategy& strategy, bool must_fit) {
  std::vector<WithPolicy> applied = with_policy(traces_, strategy.policy);
  const bool has_missed =
      std::ranges::any_of(applied, [](const WithPolicy& each) { return !each.evicted.is_on_target; });
  const Outcome failure =
      planner_.ranks().any("a plan", has_missed) ? Outcome::target_missed : Outcome::too_large;
  // Packing the arena is the slowest part, so first rule out what cannot fit.
  const double least_excess = lasting_excess_ + arena_bytes(applied) - slack_of_bounds;
  if (must_fit ? least_excess > 0 : is_hopeless(least_excess)) return failure;

  Candidate made{strategy, {}};
  for (std::size_t i = 0; i < traces_.size(); ++i) made.plans.emplace_back(traces_[i], std::move(applied[i]));
  const double over = largest(planner_.demand(made, job_).excess());
  const bool is_found = goal_ == Goal::fit && over <= 0;
  if (is_found || (!must_fit && over < excess_)) {
    planner_.chosen_[job_] = std::move(made);
    excess_ = over;
  }
  return is_found ? Outcome::fits : failure;
}

}  // namespace tare::nn
