#include "planning/fitter.h"

#include <tare/core/runtime.h>

#include "base/fail.h"
#include "base/log.h"
#include "device/account.h"
#include "planning/report.h"

namespace tare::nn {
namespace {

constexpr std::size_t most_shapes = 4096;

std::string key_of(const Job& job) {
  std::string key = std::to_string(static_cast<int>(job.kind));
  for (const Fields* part : {&job.batch.inputs, &job.batch.targets, &job.batch.weights}) {
    key += '|';
    for (const auto& [name, x] : *part)
      key += text("{} {} {} {} {};", name, x.dtype(), x.shape(), x.device(), x.lengths().defined());
  }
  return key;
}

}  // namespace

bool Fitter::looks_ahead(const std::vector<Device>& devices) const {
  return is_forced_ || ranks_.any("a look at the limits", std::ranges::any_of(devices, is_limited));
}

void Fitter::forget_if_outdated() {
  const Conditions now{limits_changed(), version_(), this_thread.account, default_device(), thread_count()};
  if (now.limits != conditions_.limits) announced_.clear();
  const bool is_outdated = std::exchange(conditions_, now) != now || chosen_.size() > most_shapes;
  if (!chosen_.empty() && ranks_.any("a look at its plans", is_outdated)) chosen_.clear();
}

void Fitter::prepare(std::vector<Job> jobs, const MakePlanner& plan) {
  const std::lock_guard lock(mutex_);
  forget_if_outdated();
  if (std::ranges::all_of(jobs, [&](const Job& job) { return chosen_.contains(key_of(job)); })) return;
  const Planner planner = plan(std::move(jobs));
  adopt(planner, has_stepped_);
}

Fitter::Choice Fitter::choice_for(const Job& job, const std::vector<Device>& devices,
                                  const MakePlanner& plan) {
  const std::lock_guard lock(mutex_);
  if (looks_ahead(devices)) {
    prepare({job}, plan);
  } else {
    forget_if_outdated();
  }
  const auto known = chosen_.empty() ? chosen_.end() : chosen_.find(key_of(job));
  if (known == chosen_.end()) return {};
  return {known->second.strategy, std::exchange(known->second.is_new, false)};
}

FittingStrategy Fitter::refit(const Job& job, const MakePlanner& plan) {
  const std::lock_guard lock(mutex_);
  const std::string key = key_of(job);
  chosen_.erase(key);
  announced_.erase(job.kind);
  adopt(plan({job}), false);
  return chosen_.at(key).strategy;
}

bool Fitter::offloads_state() {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(chosen_, [](const auto& entry) { return entry.second.strategy.offloads_state; });
}

// A limit that an earlier plan promised must stay sufficient, although blocks allocated since then make the
// page estimate less certain. So with `takes_chances`, which is set once a step has run, a doubtful case is
// accepted and left to the allocator.
void Fitter::adopt(const Planner& planner, bool takes_chances) {
  const std::vector<Job>& jobs = planner.jobs();
  ranks_.together([&] {
    for (std::size_t job = 0; job < jobs.size(); ++job) {
      const Demand demand = planner.demand(job);
      if (demand.required - (takes_chances ? demand.page_slack : Bytes()) > demand.ceiling.limit)
        throw refusal(planner, job);
    }
    ranks_.meet("the end of a plan");
  });
  for (const Device device : planner.devices()) {
    const Demand demand = planner.demand(device);
    for (const auto& block : demand.persistent) {
      if (joins_budget(*block)) block->join_budget();
    }
  }
  const auto offloads = [](const Candidate& chosen) { return chosen.strategy.offloads_state; };
  if (std::ranges::any_of(planner.chosen(), offloads) &&
      !offloads_state()) {  // The cached strategies keep the state on the device.
    chosen_.clear();
    announced_.clear();
  }
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    const Candidate& chosen = planner.chosen()[job];
    chosen_[key_of(jobs[job])] = {chosen.strategy, true};
    if (to_string(fitting_of(planner, job)).empty()) continue;
    write_log(announced_.insert(jobs[job].kind).second ? LogLevel::info : LogLevel::debug,
              announcement(planner, job));
  }
}

}  // namespace tare::nn
