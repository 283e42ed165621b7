// Finds the cheapest strategy with which each job fits in memory.
//
// The candidates that need the least memory do not depend on the limit, and the planner tries them all before
// it gives up. The smallest limit that it then reports is therefore sure to be enough.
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
    Ranks& ranks;  ///< Each rank plans for its own device, and all reach the same decision.
    const Module& model;
    MemoryOptions options;
    std::optional<Bytes> limit = {}, card = {};
  };

  /// Plans the jobs. They all keep the optimizer state in the same place, and it is offloaded only as a last
  /// resort.
  static Planner best(const Setting& setting, const std::vector<Job>& jobs);

  const Setting& setting() const { return setting_; }
  bool may_offload_state() const;
  const std::vector<Job>& jobs() const { return jobs_; }
  /// Returns the chosen candidate for each job. If none fits, it is the one that needs the least memory.
  const std::vector<Candidate>& chosen() const { return chosen_; }
  std::vector<Device> devices() const;
  bool is_for_card() const { return setting_.card.has_value(); }

  Ranks& ranks() const { return setting_.ranks; }
  /// Returns whether the job fits on all ranks.
  bool fits(std::size_t job) const { return !ranks().any("a plan", !demand(job).fits()); }

  /// Returns the demand of all jobs together.
  Demand demand(Device device) const;
  /// Returns the demand of one job, on `device` or else on the device with the least headroom.
  Demand demand(std::size_t job, std::optional<Device> device = {}) const {
    return demand(chosen_[job], job, device);
  }
  /// Returns why the job cannot use micro-batches. The result is empty if it can, or if they were not tried.
  const std::string& why_no_micro_batches(std::size_t job) const { return refusals_[job]; }

 private:
  class Search;

  Planner(Setting setting, std::vector<Job> jobs, bool offloads_state);
  /// Returns whether best() can still try offloading the optimizer state. If so, this planner skips its
  /// slowest strategies.
  bool has_offloading_left() const;
  /// Returns the largest excess over the limit on any device of any rank.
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

/// Throws a ValueError for invalid options.
void check(const MemoryOptions& options, int replicas);
bool may_offload_state(const MemoryOptions& options, Device device, int replicas);
/// Returns whether the options force a way of saving memory, even when the step would fit without it.
bool are_forcing(const MemoryOptions& options);

}  // namespace tare::nn
