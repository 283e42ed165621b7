#include "planning/planner.h"

#include "base/fail.h"
#include "device/arena.h"
#include "planning/search.h"

namespace tare::nn {

Planner Planner::best(const Setting& setting, const std::vector<Job>& jobs) {
  if (setting.options.offload_state == Use::always) {
    Planner offloaded(setting, jobs, true);
    if (!offloaded.may_offload_state() && std::ranges::count(jobs, StepKind::train, &Job::kind) > 0)
      fail<ValueError>("Trainer: on the CPU, offload_state needs an offload_folder");
    return offloaded;
  }
  Planner resident(setting, jobs, false);
  if (!resident.may_offload_state() || !setting.options.fit || resident.excess() <= 0) return resident;
  Planner offloaded(setting, jobs, true);
  return offloaded.excess() < resident.excess() ? std::move(offloaded) : std::move(resident);
}

bool Planner::may_offload_state() const {
  return std::ranges::count(jobs_, StepKind::train, &Job::kind) > 0 &&
         nn::may_offload_state(setting_.options, devices()[0], setting_.replicas);
}

bool Planner::has_offloading_left() const {
  constexpr std::size_t least_state = 16 << 20;  // Smaller state may not outweigh the staging buffers.
  if (offloads_state_ || !setting_.options.fit || !may_offload_state()) return false;
  std::size_t state = 0;
  const Demand first = demand(0);
  for (const auto& block : first.persistent)
    state += block->owner().kind == memory::Kind::optimizer_state ? block->bytes() : 0;
  return ranks().any("a plan", state >= least_state);
}

double Planner::excess() const {
  std::vector<double> own;
  for (const Device device : devices()) own.push_back(demand(device).excess());
  return std::ranges::max(ranks().gather("a plan", std::vector{std::ranges::max(own)}))[0];
}

std::set<std::shared_ptr<Storage>> Planner::replaced() const {
  std::set<std::shared_ptr<Storage>> all;
  for (const DryRun& dry_run : *dry_runs_) all.insert(dry_run.replaced.begin(), dry_run.replaced.end());
  return all;
}

Planner::Planner(Setting setting, std::vector<Job> jobs, bool offloads_state)
    : setting_(std::move(setting)),
      jobs_(std::move(jobs)),
      offloads_state_(offloads_state),
      dry_runs_(std::make_shared<std::vector<DryRun>>()),
      refusals_(jobs_.size()) {
  for (int replica = 0; replica < setting_.replicas / ranks().count(); ++replica)
    dry_runs_->emplace_back(is_for_card() ? std::optional(Device::cuda(replica)) : std::nullopt);
  DryRun own = dry_runs_->front();  // For the passes that run on this thread.
  const Scoped dry(this_thread.dry_run, &own);

  // Trace all jobs first, since each must leave room for the tensors that the others keep.
  std::vector<std::vector<StepTrace>> traces;
  for (std::size_t job = 0; job < jobs_.size(); ++job) {
    traces.push_back(setting_.trace(jobs_[job], plain(job), dry_runs_));
    chosen_.push_back(candidate(traces.back(), plain(job)));
  }
  measure_headroom();
  const auto all_fit = [&] { return excess() <= 0; };
  if (all_fit() && !are_forcing(setting_.options)) return;
  if (!all_fit() && !is_for_card() && Arena::release_idle()) measure_headroom();
  for (std::size_t job = 0; job < jobs_.size(); ++job)
    Search(*this, job, Search::Goal::fit, traces[job]).run();
  // One job's choice, with the constants of its program, may have taken headroom that another counted on.
  if (all_fit() || jobs_.size() == 1 || has_offloading_left()) return;
  for (std::size_t job = 0; job < jobs_.size(); ++job) {
    chosen_[job] = candidate(traces[job], plain(job));
    Search(*this, job, Search::Goal::least, traces[job]).run();
  }
}

FittingStrategy Planner::plain(std::size_t job) const {
  return {.micro_batches = std::min(setting_.options.micro_batches.value_or(1), most_micro_batches(job)),
          .offloads_state = offloads_state_ && jobs_[job].kind == StepKind::train};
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
          {},
          replaced()};
}

Demand Planner::demand(const Candidate& candidate, std::size_t job, std::optional<Device> device) const {
  std::vector<const Candidate*> beside;
  for (const Candidate& other : chosen_) {
    if (&other != &chosen_[job]) beside.push_back(&other);
  }
  std::optional<Demand> worst;
  for (const auto& [where, ceilings] : headroom_) {
    if (device && where != *device) continue;
    Demand here(where, ceilings, {&candidate, 1}, beside, replaced());
    if (!worst || here.excess() > worst->excess()) worst = std::move(here);
  }
  return worst.value();
}

void check(const MemoryOptions& options, int replicas) {
  if (options.micro_batches.value_or(1) < 1)
    fail<ValueError>("Trainer: got {} micro_batches, expected at least 1", *options.micro_batches);
  if (options.offload_state == Use::always && replicas > 1 && !options.shard_state)
    fail<ValueError>("Trainer: with several replicas, offload_state needs shard_state");
}

bool may_offload_state(const MemoryOptions& options, Device device, int replicas) {
  return options.offload_state != Use::never && (!device.is_cpu() || !options.offload_folder.empty()) &&
         (replicas == 1 || options.shard_state);
}

bool are_forcing(const MemoryOptions& options) {
  return options.micro_batches > 1 || options.small_workspaces == Use::always ||
         options.recompute == Use::always || options.offload == Use::always ||
         options.early_updates == Use::always || options.offload_state == Use::always;
}

}  // namespace tare::nn
