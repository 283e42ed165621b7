// Caches the fitting strategy for each batch shape, for as long as the limits and the model stay the same.
#pragma once

#include <mutex>
#include <unordered_map>

#include "planning/planner.h"

namespace tare::nn {

class Fitter {
 public:
  /// Makes a planner for some jobs.
  using MakePlanner = std::function<Planner(std::vector<Job>)>;

  /// `version` changes whenever the model does.
  Fitter(const MemoryOptions& options, Ranks& ranks, std::function<std::uint64_t()> version)
      : is_forced_(are_forcing(options) || !options.offload_folder.empty()),
        ranks_(ranks),
        version_(std::move(version)) {}

  /// Returns whether steps are planned before they run. With no limit on these devices, a step is simply
  /// tried, which saves a dry run.
  bool looks_ahead(const std::vector<Device>& devices) const;
  /// Chooses strategies for all the jobs together, unless they are cached. Throws OutOfMemory if a job cannot
  /// fit.
  void prepare(std::vector<Job> jobs, const MakePlanner& plan);
  struct Choice {
    FittingStrategy strategy = {};
    bool is_new = false;  ///< No step has used the strategy yet.
  };
  Choice choice_for(const Job& job, const std::vector<Device>& devices, const MakePlanner& plan);
  /// Chooses again after an OutOfMemory, based on the memory that is available now.
  FittingStrategy refit(const Job& job, const MakePlanner& plan);
  /// Returns whether any cached strategy offloads the optimizer state.
  bool offloads_state();
  /// Records that a step has run, or that its trace has left blocks allocated.
  void note_step() { has_stepped_ = true; }

 private:
  struct Conditions {
    friend bool operator==(const Conditions&, const Conditions&) = default;

    std::uint64_t limits, model;
    const void* account;
    Device device;
    int threads;
  };

  void forget_if_outdated();
  void adopt(const Planner& planner, bool takes_chances);

  bool is_forced_;
  Ranks& ranks_;
  std::function<std::uint64_t()> version_;
  std::atomic<bool> has_stepped_ = false;
  std::recursive_mutex mutex_;  // Guards the rest.
  Conditions conditions_ = {};
  std::unordered_map<std::string, Choice> chosen_;
  std::set<StepKind> announced_;
};

}  // namespace tare::nn
