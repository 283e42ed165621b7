// Remembers the strategy for each shape of batch, for as long as the limits and the model stay the same.
#pragma once

#include <mutex>
#include <unordered_map>

#include "planning/planner.h"

namespace tare::nn {

class Fitter {
 public:
  /// `plan` makes a planner for some jobs.
  using MakePlanner = std::function<Planner(std::vector<Job>)>;

  /// `version` changes whenever the model does.
  Fitter(const MemoryOptions& options, Ranks& ranks, std::function<std::uint64_t()> version)
      : is_forced_(are_forcing(options) || !options.offload_folder.empty()),
        ranks_(ranks),
        version_(std::move(version)) {}

  /// With no limit on these devices a step is simply tried, which saves a dry run.
  bool looks_ahead(const std::vector<Device>& devices) const;
  /// Chooses for all at once, unless it has. Throws OutOfMemory if one cannot fit.
  void prepare(std::vector<Job> jobs, const MakePlanner& plan);
  struct Choice {
    FittingStrategy strategy = {};
    bool is_new = false;  ///< No step has been taken with it yet.
  };
  Choice choice_for(const Job& job, const std::vector<Device>& devices, const MakePlanner& plan);
  /// After running out: chooses again, by what is there now.
  FittingStrategy refit(const Job& job, const MakePlanner& plan);
  /// Whether any strategy that it remembers does.
  bool offloads_state();
  /// It has run, or has been traced and left some blocks behind.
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
