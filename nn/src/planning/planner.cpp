#include "planning/planner.h"

#include <cmath>

#include "base/fail.h"
#include "device/arena.h"

namespace tare::nn {
namespace {

/// A program holds all its micro-batches, so their number is bounded.
constexpr std::int64_t micro_batch_counts[] = {2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64};
/// Recomputing that is asked for goes as far as about one more forward pass takes it.
constexpr double extra_time_when_asked = 0.4;

Candidate candidate(const std::vector<StepTrace>& traces, const FittingStrategy& strategy) {
  Candidate made{strategy, {}};
  for (const StepTrace& trace : traces) made.plans.emplace_back(trace, strategy.policy);
  return made;
}

}  // namespace

/// For one job. Each attempt returns whether it has found a fit.
class Planner::Search {
 public:
  enum class Goal : bool { fit, least };

  Search(Planner& planner, std::size_t job, Goal goal, std::vector<StepTrace> traces)
      : planner_(planner),
        goal_(goal),
        options_(planner.setting_.options),
        job_(job),
        micro_batches_(planner.plain(job).micro_batches),
        traces_(std::move(traces)),
        excess_(excess(planner.demand(job))),
        plain_share_(goal == Goal::fit ? share_that_fits(planner.demand(job)) : 0) {}

  void run() {
    const bool has_gpu = !traces_[0].device.is_cpu();
    const MemoryPolicy asked{options_.small_workspaces == Use::always, options_.recompute == Use::always,
                             has_gpu && options_.offload == Use::always};
    if (asked.recomputes || asked.offloads) excess_ = INFINITY;  // The plain step will not do.
    if (attempt(asked) || !options_.fit) return;

    MemoryPolicy small = asked, recomputing = asked;
    small.small_workspaces = options_.small_workspaces != Use::never;
    recomputing.recomputes = options_.recompute != Use::never;
    MemoryPolicy tiled = recomputing;
    tiled.tiles = recomputing.recomputes;
    MemoryPolicy all = tiled;
    all.small_workspaces = small.small_workspaces;
    all.small_chunks = has_gpu && small.small_workspaces;
    if (attempt(small) || attempt(recomputing) || attempt(tiled) || attempt(all)) return;
    if (!options_.micro_batches && attempt_micro_batches(asked)) return;
    all.tiles = all.tiles && micro_batches_ == 1;  // Micro-batches are small already.
    if (attempt(small) || attempt(all)) return;
    all.offloads = has_gpu && options_.offload != Use::never;
    attempt(all);
  }

 private:
  // Every choice follows from these, and they are those of the rank that is worst off.

  double largest(double own) const {
    return std::ranges::max(planner_.ranks().gather("a plan", std::vector{own}))[0];
  }
  double excess(const Demand& demand) const { return largest(demand.excess()); }
  /// Of the arena.
  double share_that_fits(const Demand& demand) const {
    return 1 - largest(demand.excess() / std::max(static_cast<double>(demand.passing_bytes), 1.0));
  }
  int tightest(const MemoryPolicy& policy, double most_extra_time) const {
    return planner_.ranks().chiefs("a plan", nn::tightest(traces_[0], policy, most_extra_time));
  }

  void retrace(const FittingStrategy& strategy) {
    traces_ = planner_.setting_.trace(planner_.jobs_[job_], strategy, planner_.dry_runs_);
    micro_batches_ = strategy.micro_batches;
    traced_with_ = strategy.policy;
  }

  bool attempt_micro_batches(const MemoryPolicy& policy) {
    const std::int64_t most =
        std::min(planner_.most_micro_batches(job_), std::ranges::max(micro_batch_counts));
    for (const std::int64_t count : micro_batch_counts) {
      if (micro_batches_ >= most) break;
      if (count < most && static_cast<double>(count) * plain_share_ * (policy.recomputes ? 4 : 1) < 1)
        continue;
      try {
        retrace({.micro_batches = std::min(count, most)});
      } catch (const ReplicaError&) {
        throw;
      } catch (const Error& error) {
        planner_.refusals_[job_] = error.what();
        break;
      }
      if (attempt(policy)) return true;
    }
    return false;
  }

  bool attempt(const MemoryPolicy& policy) {
    const FittingStrategy strategy{policy, micro_batches_};
    if (std::ranges::count(tried_, strategy) > 0) return false;
    tried_.push_back(strategy);
    if (policy.tiles != traced_with_.tiles || policy.small_chunks != traced_with_.small_chunks)
      retrace(strategy);
    return policy.recomputes || policy.offloads ? squeeze(strategy) : consider(strategy);
  }

  /// As little as will do.
  bool squeeze(FittingStrategy strategy) {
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

  /// Keeps it if it fits or, unless it `must_fit`, comes closer than any so far.
  bool consider(const FittingStrategy& strategy, bool must_fit = false) {
    Candidate made = candidate(traces_, strategy);
    const double over = excess(planner_.demand(made, job_));
    const bool is_found = goal_ == Goal::fit && over <= 0;
    if (is_found || (!must_fit && over < excess_)) {
      planner_.chosen_[job_] = std::move(made);
      excess_ = over;
    }
    return is_found;
  }

  Planner& planner_;
  Goal goal_;
  const MemoryOptions& options_;
  std::size_t job_;
  std::int64_t micro_batches_;
  MemoryPolicy traced_with_;
  std::vector<StepTrace> traces_;
  double excess_;  // Of the one that is chosen.
  double plain_share_;
  std::vector<FittingStrategy> tried_;
};

Planner::Planner(Setting setting, std::vector<Job> jobs)
    : setting_(std::move(setting)),
      jobs_(std::move(jobs)),
      dry_runs_(std::make_shared<std::vector<DryRun>>()),
      refusals_(jobs_.size()) {
  for (int replica = 0; replica < setting_.replicas / ranks().count(); ++replica)
    dry_runs_->emplace_back(is_for_card() ? std::optional(Device::cuda(replica)) : std::nullopt);
  DryRun own = dry_runs_->front();  // For the passes that run on this thread.
  const Scoped dry(this_thread.dry_run, &own);

  // All are traced first, since each must leave headroom for what the others keep.
  std::vector<std::vector<StepTrace>> traces;
  for (std::size_t job = 0; job < jobs_.size(); ++job) {
    traces.push_back(setting_.trace(jobs_[job], plain(job), dry_runs_));
    chosen_.push_back(candidate(traces.back(), plain(job)));
  }
  measure_headroom();
  const auto all_fit = [&] {
    return !ranks().any("a plan",
                        std::ranges::any_of(devices(), [&](Device on) { return !demand(on).fits(); }));
  };
  if (all_fit() && !are_forcing(setting_.options)) return;
  if (!all_fit() && !is_for_card() && Arena::release_idle()) measure_headroom();
  for (std::size_t job = 0; job < jobs_.size(); ++job)
    Search(*this, job, Search::Goal::fit, traces[job]).run();
  // One job's choice, with the constants of its program, may have taken headroom that another counted on.
  if (all_fit() || jobs_.size() == 1) return;
  for (std::size_t job = 0; job < jobs_.size(); ++job) {
    chosen_[job] = candidate(traces[job], plain(job));
    Search(*this, job, Search::Goal::least, traces[job]).run();
  }
}

FittingStrategy Planner::plain(std::size_t job) const {
  return {.micro_batches = std::min(setting_.options.micro_batches.value_or(1), most_micro_batches(job))};
}

void Planner::measure_headroom() {
  headroom_.clear();
  for (const ReplicaPlan& replica_plan : chosen_[0].plans) {
    if (!headroom_.empty() && headroom_.back().first == replica_plan.device) continue;
    Ceiling card = ceiling_of_card(setting_.card.value_or(Bytes()));
    card.limit = std::min(card.limit, setting_.limit.value_or(card.limit));
    headroom_.emplace_back(replica_plan.device,
                           is_for_card() ? std::vector{card} : ceilings(replica_plan.device, setting_.limit));
  }
}

std::vector<Device> Planner::devices() const {
  std::vector<Device> all;
  for (const auto& [device, ceilings] : headroom_) all.push_back(device);
  return all;
}

std::int64_t Planner::most_micro_batches(std::size_t job) const {
  return (jobs_[job].batch.inputs.samples() + setting_.replicas - 1) / setting_.replicas;
}

Demand Planner::demand(Device device) const {
  return {device,
          std::ranges::find(headroom_, device, [](const auto& each) { return each.first; })->second,
          chosen_,
          {}};
}

Demand Planner::demand(const Candidate& candidate, std::size_t job, std::optional<Device> device) const {
  std::vector<const Candidate*> beside;
  for (const Candidate& other : chosen_) {
    if (&other != &chosen_[job]) beside.push_back(&other);
  }
  std::optional<Demand> worst;
  for (const auto& [where, ceilings] : headroom_) {
    if (device && where != *device) continue;
    Demand here(where, ceilings, {&candidate, 1}, beside);
    if (!worst || here.excess() > worst->excess()) worst = std::move(here);
  }
  return worst.value();
}

void check(const MemoryOptions& options) {
  if (options.micro_batches.value_or(1) < 1)
    fail<ValueError>("Trainer: got {} micro_batches, expected at least 1", *options.micro_batches);
}

bool are_forcing(const MemoryOptions& options) {
  return options.micro_batches > 1 || options.small_workspaces == Use::always ||
         options.recompute == Use::always || options.offload == Use::always;
}

}  // namespace tare::nn
