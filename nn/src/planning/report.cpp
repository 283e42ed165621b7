#include "planning/report.h"

#include <array>

#include "base/fail.h"
#include "device/account.h"
#include "device/backend.h"
#include "matmul/with_epilogue.h"
#include "optimizers/offloaded_updates.h"
#include "planning/other_ways.h"
#include "planning/sizes.h"
#include "replica/collectives.h"
#include "tensor/precision.h"

namespace tare::nn {
namespace {

using memory::Kind;

std::string name_of(Label layer) { return layer != nullptr ? *layer : ""; }

Bytes& part_of(StepPlan::Moment& moment, Kind kind) {
  if (kind == Kind::gradient) return moment.gradients;
  if (kind == Kind::workspace) return moment.workspace;
  return kind == Kind::input ? moment.input : moment.activations;
}

/// Adds a replica's memory to the timeline. The first replica defines its entries, and the kernels of other
/// replicas are mapped to them by relative position in the step.
void add_timeline(const ReplicaPlan& replica_plan, std::vector<StepPlan::Moment>& timeline) {
  const std::vector<Instruction>& instructions = replica_plan.program.instructions;
  if (timeline.empty()) {
    for (const Instruction& each : instructions)
      timeline.push_back({std::string(each.op->name()), name_of(each.owner.layer)});
  }
  const ArenaLayout::Region* region = replica_plan.layout.region(replica_plan.device);
  const auto moment_of = [&](std::size_t instruction) {
    return instruction * timeline.size() / instructions.size();
  };
  for (std::size_t i = 0; region != nullptr && i < replica_plan.program.buffers.size(); ++i) {
    const Buffer& buffer = replica_plan.program.buffers[i];
    const Lifetime life = replica_plan.layout.lives[i];
    if (!region->holds(buffer) || life.first < 0) continue;
    for (std::size_t at = moment_of(life.first); at < moment_of(life.last + 1); ++at) {
      Bytes& part = part_of(timeline[at], buffer.owner.kind);
      part = part + Bytes(round_up(buffer.bytes));
    }
  }
}

OwnerTotals lasting_owners(const Demand& demand) {
  OwnerTotals owners;
  for (const auto& block : demand.persistent) {
    const Kind kind = block->owner().kind;
    owners.add({block->owner().layer, kind == Kind::tensor || kind == Kind::data ? Kind::input : kind},
               round_up(block->bytes()));
  }
  return owners;
}

std::vector<memory::Owner> owners_at_peak(const Candidate& candidate, const Demand& demand) {
  OwnerTotals owners = lasting_owners(demand);
  for (const ReplicaPlan& replica_plan : candidate.plans) {
    const ArenaLayout::Region* region = replica_plan.layout.region(demand.device);
    if (replica_plan.device != demand.device || region == nullptr) continue;
    owners.add(*region->at_fullest);
    owners.add({nullptr, Kind::arena}, region->bytes - region->least_bytes);
    owners.add({nullptr, Kind::activation}, replica_plan.temporary_bytes() - region->bytes);
  }
  return owners.largest_first();
}

/// Returns the bits per weight if this is a matrix product with 16-bit or 8-bit weights that it widens, and
/// otherwise 0.
int frozen_bits_of(const Instruction& instruction) {
  const bool is_product = dynamic_cast<const MatMul*>(instruction.op.get()) != nullptr ||
                          dynamic_cast<const MatMulWithEpilogue*>(instruction.op.get()) != nullptr;
  if (!is_product || instruction.inputs[0].spec.dtype == instruction.inputs[1].spec.dtype) return 0;
  return 8 * static_cast<int>(size_of(instruction.inputs[1].spec.dtype));
}

StepPlan replica_plan(const Planner& planner, std::size_t job, Device device) {
  const Candidate& chosen = planner.chosen()[job];
  const Demand demand = planner.demand(job, device);
  StepPlan step{.batch_size = planner.jobs()[job].batch.inputs.samples(),
                .peak_bytes = Bytes(demand.peak_bytes()),
                .owners = owners_at_peak(chosen, demand),
                .fitting = fitting_of(planner, job)};
  for (const ReplicaPlan& replica_plan : chosen.plans) {
    if (replica_plan.device != device) continue;
    if (const ArenaLayout::Region* region = replica_plan.layout.region(device);
        region != nullptr && step.timeline.empty()) {
      const Instruction& fullest = replica_plan.program.instructions[region->fullest];
      step.peak_op = fullest.op->name();
      step.peak_layer = name_of(fullest.owner.layer);
    }
    add_timeline(replica_plan, step.timeline);
    for (const Instruction& each : replica_plan.program.instructions) {
      step.flops += each.op->flops(each.signature());
      if (const int bits = frozen_bits_of(each)) step.frozen_bits = std::min(step.frozen_bits, bits);
      if (gathers_parts(*each.op)) step.state_shards = planner.setting().replicas;
    }
  }
  return step;
}

std::vector<memory::Owner> shards_in(const ReplicaPlan& replica_plan) {
  OwnerTotals owners;
  for (const auto& block : replica_plan.persistent) {
    if (block->is_part()) owners.add(block->owner(), round_up(block->bytes()));
  }
  return owners.largest_first();
}

std::string_view name_of(Ceiling::Kind kind) {
  constexpr std::array names = {"cap", "budget", "free memory", "usable part of the card"};
  return names[static_cast<std::size_t>(kind)];
}

std::string step_in_words(const Job& job) {
  constexpr std::array names = {"training", "validation", "prediction"};
  const std::int64_t samples = job.batch.inputs.samples();
  return text("a {} step on {} sample{}", names[static_cast<std::size_t>(job.kind)], with_commas(samples),
              samples == 1 ? "" : "s");
}

std::string remedy(const Planner& planner, std::size_t job, const Demand& demand) {
  if (const Bytes page(demand.ceiling.use.page); page > 1_B && demand.ceiling.limit < page) {
    return demand.ceiling.kind == Ceiling::Kind::card
               ? text("A card must leave {} for CUDA itself.", gpu_overhead)
               : text("That limit is less than one page of memory, which is {}.", page);
  }
  const StepPlan persistent{.owners = lasting_owners(demand).largest_first()};
  const Bytes weights = persistent.bytes(Kind::parameter) + persistent.bytes(Kind::optimizer_state) +
                        Bytes(demand.gradient_bytes);
  const auto largest = std::ranges::find(persistent.owners, Kind::parameter, &memory::Owner::kind);
  if (Bytes(round_up(weights.count(), demand.ceiling.use.page)) > demand.ceiling.limit &&
      largest != persistent.owners.end()) {
    return text(
        "No batch size will help: the weights take {}, or {} with their gradients and optimizer state. The "
        "largest layer is {}, with {}.",
        persistent.bytes(Kind::parameter), weights, largest->layer, largest->bytes);
  }
  if (weights + demand.other_bytes > demand.ceiling.limit)
    return text("Other tensors take {}; free some, or raise the limit.", demand.other_bytes);
  if (planner.jobs()[job].batch.inputs.samples() == 1) return "Use smaller samples, or a higher limit.";
  const std::string& why = planner.why_no_micro_batches(job);
  return text(
      "Use a smaller batch or a higher limit; Trainer::largest_batch() returns the largest batch size that "
      "fits.{}",
      why.empty() ? "" : text(" Micro-batches were tried, but {}.", why));
}

}  // namespace

Fitting fitting_of(const Planner& planner, std::size_t job) {
  const Candidate& candidate = planner.chosen()[job];
  const ReplicaPlan& first = candidate.plans[0];
  std::size_t state = 0;
  for (const Instruction& each : first.program.instructions) {
    if (const auto* transfer = dynamic_cast<const StateTransfer*>(each.op.get())) {
      for (const Offloader::Range& range : transfer->stored) state += range.bytes;
    }
  }
  return {candidate.strategy.policy.small_chunks ||
              std::ranges::any_of(first.program.instructions, &Instruction::saves_workspace),
          Bytes(first.evicted.recomputed_bytes),
          candidate.strategy.micro_batches,
          Bytes(first.evicted.offloaded_bytes),
          Bytes(first.arena_bytes(true)),
          first.program.has_early_updates,
          Bytes(state),
          state > 0 ? planner.setting().options.offload_folder : ""};
}

std::string announcement(const Planner& planner, std::size_t job) {
  const Demand demand = planner.demand(job);
  const auto [need, limit] = need_and_limit(demand.required, demand.ceiling.limit);
  return text("Fitting {} into {} on {}, of a {} of {}: {}", step_in_words(planner.jobs()[job]), need,
              demand.device, name_of(demand.ceiling.kind), limit, fitting_of(planner, job));
}

OutOfMemory refusal(const Planner& planner, std::size_t job) {
  Demand demand = planner.demand(job);
  // The limit must be enough for the other jobs too.
  const Bytes smallest = std::max(demand.required, planner.demand(demand.device).required);
  const bool is_budget = demand.ceiling.kind == Ceiling::Kind::budget;
  memory::Shortage shortage{.device = demand.device,
                            .request = Bytes(demand.peak_bytes()),
                            .stats = {.live = demand.ceiling.live, .limit = demand.ceiling.limit},
                            .request_parts = owners_at_peak(planner.chosen()[job], demand),
                            .is_of_budget = is_budget,
                            .smallest_limit = smallest};
  if (!planner.is_for_card()) {
    if (!is_budget) shortage.stats = memory::stats(demand.device);
    shortage.owners = is_budget ? this_thread.account->owners(demand.device) : memory::owners(demand.device);
  }
  const auto [need, limit] = need_and_limit(smallest, demand.ceiling.limit);
  const std::string done = to_string(fitting_of(planner, job));
  return {shortage, text("out of memory on {}: {} does not fit; the {} is {}, and the smallest limit that "
                         "would do is {} ({} bytes){}.\n{}{}{}",
                         demand.device, step_in_words(planner.jobs()[job]), name_of(demand.ceiling.kind),
                         limit, need, smallest.count(), done.empty() ? "" : ", with " + done,
                         remedy(planner, job, demand) + other_ways(planner, job, smallest),
                         list_owners("The largest owners during the step", shortage.request_parts),
                         list_owners("The largest owners now", shortage.owners))};
}

Plan plan_of(const Planner& planner, PrecisionPolicy precision) {
  Plan plan{
      .fits = true, .is_bound = planner.is_for_card(), .shards = shards_in(planner.chosen()[0].plans[0])};
  const std::vector<Job>& jobs = planner.jobs();
  const auto validation = std::ranges::find(jobs, StepKind::test, &Job::kind);
  for (const Device device : planner.devices()) {
    const Demand demand = planner.demand(device);
    const bool applies = is_mixed(precision) || planner.is_for_card() || backend(device).has_tf32();
    DevicePlan& own =
        plan.devices.emplace_back(DevicePlan{.device = device,
                                             .precision = applies ? precision : PrecisionPolicy::full,
                                             .training = replica_plan(planner, 0, device),
                                             .predicted_bytes = Bytes(demand.peak_bytes()),
                                             .other_bytes = demand.other_bytes,
                                             .required_bytes = demand.required,
                                             .limit = demand.ceiling.limit,
                                             .fits = demand.fits()});
    if (validation != jobs.end()) own.validation = replica_plan(planner, validation - jobs.begin(), device);
    plan.predicted_bytes = std::max(plan.predicted_bytes, own.predicted_bytes);
    plan.required_bytes = std::max(plan.required_bytes, own.required_bytes);
    plan.fits &= own.fits;
  }
  for (const auto& other :
       planner.ranks().gather("a plan", std::vector{plan.predicted_bytes, plan.required_bytes})) {
    plan.predicted_bytes = std::max(plan.predicted_bytes, other[0]);
    plan.required_bytes = std::max(plan.required_bytes, other[1]);
  }
  plan.fits = !planner.ranks().any("a plan", !plan.fits);
  for (std::size_t job = 0; job < jobs.size() && plan.advice.empty(); ++job) {
    if (const Demand demand = planner.demand(job); !demand.fits())
      plan.advice =
          remedy(planner, job, demand) + other_ways(planner, job, planner.demand(demand.device).required);
  }
  return plan;
}

}  // namespace tare::nn
