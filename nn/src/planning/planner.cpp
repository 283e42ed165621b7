#include "planning/planner.h"

#include <cmath>

#include "memory/arena.h"
#include "runtime/fail.h"

namespace tare::nn {
namespace {

/// A recording holds all its micro-batches, so their number is bounded.
constexpr std::int64_t micro_batch_counts[] = {2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64};
/// Recomputing that is asked for goes as far as about one more forward pass takes it.
constexpr double extra_time_when_asked = 0.4;

Candidate candidate(const std::vector<Draft>& drafts, const Tactics& tactics) {
  Candidate made{tactics, {}};
  for (const Draft& draft : drafts) made.sketches.emplace_back(draft, tactics.economy);
  return made;
}

}  // namespace

/// For one job. Each attempt returns whether it has found a fit.
class Planner::Search {
 public:
  enum class Goal : bool { fit, least };

  Search(Planner& planner, std::size_t job, Goal goal, std::vector<Draft> drafts)
      : planner_(planner),
        goal_(goal),
        options_(planner.setting_.options),
        job_(job),
        micro_batches_(planner.plain(job).micro_batches),
        drafts_(std::move(drafts)),
        excess_(excess(planner.demand(job))),
        plain_share_(goal == Goal::fit ? share_that_fits(planner.demand(job)) : 0) {}

  void run() {
    const bool has_gpu = !drafts_[0].device.is_cpu();
    const Economy asked{options_.small_workspaces == Use::always, options_.recompute == Use::always,
                        has_gpu && options_.offload == Use::always};
    if (asked.recomputes || asked.offloads) excess_ = INFINITY;  // The plain step will not do.
    if (attempt(asked) || !options_.fit) return;

    Economy small = asked, recomputing = asked;
    small.small_workspaces = options_.small_workspaces != Use::never;
    recomputing.recomputes = options_.recompute != Use::never;
    Economy tiled = recomputing;
    tiled.tiles = recomputing.recomputes;
    Economy all = tiled;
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
  int tightest(const Economy& economy, double most_extra_time) const {
    return planner_.ranks().chiefs("a plan", nn::tightest(drafts_[0], economy, most_extra_time));
  }

  void redraft(const Tactics& tactics) {
    drafts_ = planner_.setting_.rehearse(planner_.jobs_[job_], tactics, planner_.rehearsals_);
    micro_batches_ = tactics.micro_batches;
    drafted_ = tactics.economy;
  }

  bool attempt_micro_batches(const Economy& economy) {
    const std::int64_t most =
        std::min(planner_.most_micro_batches(job_), std::ranges::max(micro_batch_counts));
    for (const std::int64_t count : micro_batch_counts) {
      if (micro_batches_ >= most) break;
      if (count < most && static_cast<double>(count) * plain_share_ * (economy.recomputes ? 4 : 1) < 1)
        continue;
      try {
        redraft({.micro_batches = std::min(count, most)});
      } catch (const ReplicaError&) {
        throw;
      } catch (const Error& error) {
        planner_.refusals_[job_] = error.what();
        break;
      }
      if (attempt(economy)) return true;
    }
    return false;
  }

  bool attempt(const Economy& economy) {
    const Tactics tactics{economy, micro_batches_};
    if (std::ranges::count(tried_, tactics) > 0) return false;
    tried_.push_back(tactics);
    if (economy.tiles != drafted_.tiles || economy.small_chunks != drafted_.small_chunks) redraft(tactics);
    return economy.recomputes || economy.offloads ? squeeze(tactics) : consider(tactics);
  }

  /// As little as will do.
  bool squeeze(Tactics tactics) {
    const auto fits_at = [&](int tightness) {
      tactics.economy.tightness = tightness;
      return consider(tactics);
    };
    int first = 1;
    if (options_.recompute == Use::always || (options_.offload == Use::always && tactics.economy.offloads)) {
      first = tightest(tactics.economy, extra_time_when_asked);
      if (fits_at(first)) return true;
      if (!options_.fit) return false;
    }
    tactics.economy.tightness = 0;
    const double share = share_that_fits(planner_.demand(candidate(drafts_, tactics), job_));
    const double estimate = std::log(std::clamp(share, 1e-9, 1.0)) / std::log(Economy::notch);
    // The estimate is mostly right, and finding out how far it can go takes the dearest evictions.
    // These tries depend on the limit, so one that fails must not be what the smallest limit is taken from.
    constexpr int close_tries = 3;
    int tightness = std::max(first, static_cast<int>(estimate));
    for (int tries = 0; tries < close_tries && tightness <= Economy::most_tightness; ++tries) {
      tactics.economy.tightness = tightness++;
      if (consider(tactics, true)) return true;
    }
    // The first target that is missed shows how far it can go.
    const int last = tightest(tactics.economy, INFINITY);
    if (!fits_at(last) && !fits_at(last + 1)) return false;
    while (tightness < last && !fits_at(tightness)) ++tightness;
    return true;
  }

  /// Keeps it if it fits or, unless it `must_fit`, comes closer than any so far.
  bool consider(const Tactics& tactics, bool must_fit = false) {
    Candidate made = candidate(drafts_, tactics);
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
  Economy drafted_;
  std::vector<Draft> drafts_;
  double excess_;  // Of the one that is chosen.
  double plain_share_;
  std::vector<Tactics> tried_;
};

Planner::Planner(Setting setting, std::vector<Job> jobs)
    : setting_(std::move(setting)),
      jobs_(std::move(jobs)),
      rehearsals_(std::make_shared<std::vector<Rehearsal>>()),
      refusals_(jobs_.size()) {
  for (int replica = 0; replica < setting_.replicas / ranks().count(); ++replica)
    rehearsals_->emplace_back(is_for_card() ? std::optional(Device::cuda(replica)) : std::nullopt);
  Rehearsal own = rehearsals_->front();  // For the passes that run on this thread.
  const Scoped rehearsing(Rehearsal::active, &own);

  // All are rehearsed first, since each must leave room for what the others keep.
  std::vector<std::vector<Draft>> drafts;
  for (std::size_t job = 0; job < jobs_.size(); ++job) {
    drafts.push_back(setting_.rehearse(jobs_[job], plain(job), rehearsals_));
    chosen_.push_back(candidate(drafts.back(), plain(job)));
  }
  measure_room();
  const auto all_fit = [&] {
    return !ranks().any("a plan",
                        std::ranges::any_of(devices(), [&](Device on) { return !demand(on).fits(); }));
  };
  if (all_fit() && !are_forcing(setting_.options)) return;
  if (!all_fit() && !is_for_card() && Arena::release_idle()) measure_room();
  for (std::size_t job = 0; job < jobs_.size(); ++job)
    Search(*this, job, Search::Goal::fit, drafts[job]).run();
  // One job's choice, with the constants of its recording, may have taken room that another counted on.
  if (all_fit() || jobs_.size() == 1) return;
  for (std::size_t job = 0; job < jobs_.size(); ++job) {
    chosen_[job] = candidate(drafts[job], plain(job));
    Search(*this, job, Search::Goal::least, drafts[job]).run();
  }
}

Tactics Planner::plain(std::size_t job) const {
  return {.micro_batches = std::min(setting_.options.micro_batches.value_or(1), most_micro_batches(job))};
}

void Planner::measure_room() {
  room_.clear();
  for (const Sketch& sketch : chosen_[0].sketches) {
    if (!room_.empty() && room_.back().first == sketch.device) continue;
    Ceiling card = ceiling_of_card(setting_.card.value_or(Bytes()));
    card.limit = std::min(card.limit, setting_.limit.value_or(card.limit));
    room_.emplace_back(sketch.device,
                       is_for_card() ? std::vector{card} : ceilings(sketch.device, setting_.limit));
  }
}

std::vector<Device> Planner::devices() const {
  std::vector<Device> all;
  for (const auto& [device, ceilings] : room_) all.push_back(device);
  return all;
}

std::int64_t Planner::most_micro_batches(std::size_t job) const {
  return (jobs_[job].batch.inputs.samples() + setting_.replicas - 1) / setting_.replicas;
}

Demand Planner::demand(Device device) const {
  return {device,
          std::ranges::find(room_, device, [](const auto& each) { return each.first; })->second,
          chosen_,
          {}};
}

Demand Planner::demand(const Candidate& candidate, std::size_t job, std::optional<Device> device) const {
  std::vector<const Candidate*> beside;
  for (const Candidate& other : chosen_) {
    if (&other != &chosen_[job]) beside.push_back(&other);
  }
  std::optional<Demand> worst;
  for (const auto& [where, ceilings] : room_) {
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
