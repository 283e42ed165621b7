// Finds the cheapest strategy with which each of some jobs fits.
//
// The candidates that need least are the same under every limit, and are all tried before it gives up. So the
// limit that the smallest of them requires will do.
#pragma once

#include <tare/nn/module.h>
#include <tare/nn/plan.h>

#include "planning/demand.h"
#include "replica/ranks.h"

namespace tare::nn {

class Planner {
 public:
  struct Setting {
    TraceJob trace;
    int replicas;
    Ranks& ranks;  ///< Each plans for its own device, and all decide alike.
    const Module& model;
    MemoryOptions options;
    std::optional<Bytes> limit = {}, card = {};
  };

  /// The optimizer's state has one place for all jobs, and leaves the device only if nothing else will do.
  static Planner best(const Setting& setting, const std::vector<Job>& jobs);

  const Setting& setting() const { return setting_; }
  bool may_offload_state() const;
  const std::vector<Job>& jobs() const { return jobs_; }
  /// For each job. If none fits, the one that needs least.
  const std::vector<Candidate>& chosen() const { return chosen_; }
  std::vector<Device> devices() const;
  bool is_for_card() const { return setting_.card.has_value(); }

  Ranks& ranks() const { return setting_.ranks; }
  /// On all ranks.
  bool fits(std::size_t job) const { return !ranks().any("a plan", !demand(job).fits()); }

  /// Of all jobs together.
  Demand demand(Device device) const;
  /// Of one, on this device or else on the one with the least headroom.
  Demand demand(std::size_t job, std::optional<Device> device = {}) const {
    return demand(chosen_[job], job, device);
  }
  /// Empty if nothing stood in the way, or if they were not tried.
  const std::string& why_no_micro_batches(std::size_t job) const { return refusals_[job]; }

 private:
  class Search;

  Planner(Setting setting, std::vector<Job> jobs, bool offloads_state);
  /// Whether best() will go on to a planner that needs less, so that this one need not try its slowest ways.
  bool has_offloading_left() const;
  /// It is the greatest of all devices and ranks.
  double excess() const;
  std::set<std::shared_ptr<Storage>> replaced() const;

  Demand demand(const Candidate& candidate, std::size_t job, std::optional<Device> device = {}) const;
  std::int64_t most_micro_batches(std::size_t job) const;
  FittingStrategy plain(std::size_t job) const;
  void measure_headroom();

  Setting setting_;
  std::vector<Job> jobs_;
  bool offloads_state_;
  DryRuns dry_runs_;
  std::vector<Candidate> chosen_;
  std::vector<std::string> refusals_;
  std::vector<std::pair<Device, std::vector<Ceiling>>> headroom_;
};

/// Throws for options that make no sense.
void check(const MemoryOptions& options, int replicas);
bool may_offload_state(const MemoryOptions& options, Device device, int replicas);
/// Whether they ask for anything that is not needed.
bool are_forcing(const MemoryOptions& options);

}  // namespace tare::nn
