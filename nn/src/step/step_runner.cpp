// User code may have side effects, such as a counter or a recurrent state, so it must run exactly once per
// step. A step with user code is therefore traced once, planned from that trace, and then run from it. Dry
// runs are used only for built-in layers, for Trainer::plan(), and for trying micro-batches.
#include "step/step_runner.h"

#include <tare/core/profiler.h>

#include "base/fail.h"
#include "base/log.h"
#include "device/account.h"
#include "model/context.h"
#include "pipeline/stage.h"
#include "replica/samples.h"

namespace tare::nn {
namespace {

void require_samples(const data::Batch& batch, bool is_split) {
  const std::int64_t samples = batch.inputs.samples();
  if (samples == 0)
    fail<ShapeError>("Trainer: got a batch of {}, expected at least one sample", batch.inputs);
  for (const Tensor& x : is_split ? as_list(batch) : Tensors()) {
    if (x.rank() == 0 || x.shape()[0] != samples)
      fail<ShapeError>(
          "Trainer: cannot split a batch of {} samples that has a tensor of shape {}; every tensor must have "
          "the samples along its first axis",
          samples, x.shape());
  }
}

data::Batch own_part(const Job& job) {
  if (this_replica() == nullptr) return job.batch;
  const auto out_of = job.share ? std::optional(job.batch.inputs.samples()) : std::nullopt;
  return data::map(job.share.value_or(job.batch), [&](const Tensor& x) { return own_samples(x, out_of); });
}

StepTrace for_planning(const Trace& trace, const MemoryPolicy& policy) {
  StepTrace made{default_device(), thread_count(), trace.program(), {}};
  for (std::size_t i = 0; i < made.program.buffers.size(); ++i) {
    if (made.program.buffers[i].role == Buffer::Role::argument)
      made.arguments.push_back(trace.bindings()[i].storage);
  }
  simplify(made.program, policy);
  return made;
}

}  // namespace

/// One replica's trace of a step that has not run yet.
struct StepRunner::TracedStep {
  std::unique_ptr<Trace> trace;
  std::vector<std::string> output_names;
  std::optional<ProgramCache::Skip> skip;
  bool must_be_kept = false;  ///< The trace is complete, and tracing again would repeat user code.
};

/// A step in progress.
struct StepRunner::Step {
  Step(Job job, std::size_t replicas) : job(std::move(job)), waiting(replicas) {}

  /// Only the number of micro-batches, the place of the optimizer's state, and tiles on a GPU change what is
  /// traced.
  bool has_traces_for(const FittingStrategy& fitting, bool is_on_cpu) const {
    return traced_with && traced_with->micro_batches == fitting.micro_batches &&
           traced_with->offloads_state == fitting.offloads_state &&
           (is_on_cpu || traced_with->policy.tiles == fitting.policy.tiles);
  }
  void drop_traces() {
    for (TracedStep& each : waiting) each = {};
    traced_with.reset();
  }

  Job job;
  std::vector<TracedStep> waiting;
  ModuleSnapshots snapshots;
  std::optional<FittingStrategy> traced_with = {};  ///< Set once every replica has a trace.
};

StepRunner::StepRunner(Layer model, Objective objective, const TrainerOptions& options)
    : body_(std::move(model), std::move(objective), options),
      strategy_(options.strategy),
      memory_(options.memory),
      fitter_(options.memory, ranks(), [this] { return body_.version(); }),
      programs_(options.compile) {
  check(memory_, strategy_.replicas());
}

std::vector<Fields> StepRunner::run(const Job& job) {
  const auto budget = within_budget();
  return fit_and_launch(std::make_shared<Step>(job, strategy_.devices().size()));
}

std::vector<Fields> StepRunner::fit_and_launch(const std::shared_ptr<Step>& step) {
  FittingStrategy fitting = plain_fitting(step->job);
  if (programs_.runs_directly()) return launch(step, fitting);
  const auto planning = [&](std::vector<Job> jobs) { return plan_for(step, std::move(jobs), {}, true); };
  try {
    const Fitter::Choice choice = fitter_.choice_for(step->job, strategy_.devices(), planning);
    fitting = choice.strategy;
    // Otherwise the tensors that the trace creates would land after the old arenas, in extra pages.
    if (choice.is_new) programs_.release_arenas();
  } catch (const RecordingError&) {  // The step reads tensor values, so it cannot be planned.
    return launch(step, fitting);
  }

  try {
    return launch(step, fitting);
  } catch (const OutOfMemory&) {  // The step changed nothing, so it can be retried.
    if (programs_.execution() != Execution::recorded || reads_values_) throw;
    const auto is_reusable = [](const TracedStep& each) { return each.must_be_kept; };
    step->traced_with = fitting;
    if (ranks().any("a lack of memory", !std::ranges::all_of(step->waiting, is_reusable)))
      step->drop_traces();
    const FittingStrategy other = fitter_.refit(step->job, planning);
    if (other == fitting) throw;
    fitting = other;
  }
  return launch(step, fitting);
}

std::vector<Fields> StepRunner::launch(const std::shared_ptr<Step>& step, const FittingStrategy& fitting) {
  require_samples(step->job.batch, strategy_.replicas() > 1 || fitting.micro_batches > 1);
  if (step->traced_with && !step->has_traces_for(fitting, strategy_.devices()[0].is_cpu()))
    step->drop_traces();
  if (fitting.offloads_state && !is_state_offloaded()) offload_state();
  auto outputs =
      on_replicas(Call::run, [=](StepRunner& self) { return self.trace_and_run(*step, fitting, true); });
  fitter_.note_step();
  return outputs;
}

Fields StepRunner::trace_and_run(Step& step, const FittingStrategy& fitting, bool runs) {
  constexpr std::array scope_names = {"training step", "test step", "prediction"};
  const ProfileScope scope(scope_names.at(static_cast<std::size_t>(step.job.kind)));
  const Job& job = step.job;
  const data::Batch samples = own_part(job);
  TracedStep& own = step.waiting[this_local_rank()];
  const bool has_one_pass = runs && this_replica() == nullptr && fitting.micro_batches == 1;
  const Scoped remembering(this_call.snapshots, has_one_pass ? nullptr : &step.snapshots);
  // A trace that reads values would have to run the counting pass and keep its activations, so run eagerly.
  if (own.trace == nullptr && (programs_.runs_directly() || (reads_values_ && fitting.micro_batches > 1))) {
    Fields outputs;
    in_passes(job, fitting, [&](WholeBatch* whole) {
      outputs = body_.run(job.kind, samples, {fitting.micro_batches, whole, {}, fitting.offloads_state});
    });
    return outputs;
  }

  const std::shared_ptr<ProgramCache> cache = programs_.own();
  const auto turn = cache->lock();
  const std::uint64_t variant = variant_of(job, fitting);
  std::optional<ProgramCache::Rest> rest;
  if (own.trace == nullptr) {
    own.trace = std::make_unique<Trace>(as_list(samples));
    own.skip = {own.trace->start(), variant};
    if (runs) rest = cache->find_rest(*own.trace, fitting.policy, *own.skip);
    if (!rest) rest = trace_user_code(own, job, samples, fitting, runs ? cache.get() : nullptr);
  }
  if (!runs) return {};

  if (job.kind == StepKind::predict && own.skip) {
    const std::lock_guard lock(mutex_);
    own.output_names = rest ? output_names_.at(variant) : output_names_[variant] = own.output_names;
  }
  const Tensors results =
      rest ? cache->run(*own.trace, std::move(*rest)) : cache->run(*own.trace, fitting.policy, own.skip);
  Fields outputs;
  for (std::size_t i = 0; i < results.size(); ++i) outputs.set(own.output_names.at(i), results[i]);
  own = {};
  return outputs;
}

// Later steps need not trace what follows the last user code. That is the whole step if it has no user code,
// and otherwise at most the backward pass and the update.
std::optional<ProgramCache::Rest> StepRunner::trace_user_code(TracedStep& own, const Job& job,
                                                              const data::Batch& samples,
                                                              const FittingStrategy& fitting,
                                                              ProgramCache* cache) {
  UserCodeWatch watch;
  const Scoped watching(this_call.user_code, programs_.traces_once() ? nullptr : &watch);
  const std::uint64_t variant = variant_of(job, fitting);
  std::optional<ProgramCache::Rest> rest;
  bool has_user_code = false;
  record(own, job, samples, fitting, Trace::Purpose::run, [&](const Tensor& loss) {
    has_user_code = std::exchange(watch.has_found, false);
    if (!has_user_code) return false;
    own.skip.reset();
    if (auto mark = own.trace->mark_before_backward(loss)) own.skip = {std::move(*mark), variant};
    if (own.skip && cache != nullptr) rest = cache->find_rest(*own.trace, fitting.policy, *own.skip);
    return rest.has_value();
  });
  if (watch.has_found) own.skip.reset();
  own.must_be_kept = !rest && (has_user_code || watch.has_found);
  return rest;
}

void StepRunner::record(TracedStep& traced, const Job& job, const data::Batch& samples,
                        const FittingStrategy& fitting, Trace::Purpose purpose,
                        const std::function<bool(const Tensor&)>& has_rest) {
  const Scoped tiling(this_thread.prefers_tiles, fitting.policy.tiles);
  traced.trace = nullptr;
  in_passes(job, fitting, [&](WholeBatch* whole) {
    traced.trace = std::make_unique<Trace>(as_list(samples), purpose);
    try {
      traced.trace->record([&] {
        const Fields outputs =
            body_.run(job.kind, samples, {fitting.micro_batches, whole, has_rest, fitting.offloads_state});
        traced.output_names.clear();
        for (const auto& [name, tensor] : outputs) traced.output_names.push_back(name);
        return as_list({outputs});
      });
    } catch (const WholeBatch::Departure&) {
      traced.trace = nullptr;  // Discarding the trace computes what the cache kept, ready for the retry.
      throw;
    }
  });
  if (const std::string_view reason = traced.trace->reason_to_stop();
      !reason.empty() && !reads_values_.exchange(true)) {
    write_log(LogLevel::warning, text("Trainer runs a step eagerly, because the step {}. An eager step is "
                                      "slower, and cannot be fitted to a memory limit",
                                      reason));
  }
}

// The passes over a split batch may differ only because some function fills a cache on seeing new shapes.
// They would agree on a second attempt, so retry once.
void StepRunner::in_passes(const Job& job, const FittingStrategy& fitting,
                           const std::function<void(WholeBatch*)>& work) {
  // A rank's custom steps may keep state of their own, which a second call would disturb.
  if ((this_replica() == nullptr && fitting.micro_batches == 1) ||
      (body_.is_custom() && ranks().are_several()))
    return work(nullptr);
  while (true) {
    try {
      std::optional<WholeBatch> whole = body_.trace_whole_batch(job.kind, job.batch, fitting);
      return work(whole ? &*whole : nullptr);
    } catch (const WholeBatch::Departure&) {
      const std::lock_guard lock(mutex_);
      if (!second_tries_
               .insert(text("{} {} {}", this_local_rank(), variant_of(job, fitting), job.batch.inputs))
               .second)
        throw;
    }
  }
}

std::uint64_t StepRunner::variant_of(const Job& job, const FittingStrategy& fitting) const {
  constexpr std::uint64_t prime = 1'000'003;
  std::uint64_t hash = (body_.version() * prime + fitting.micro_batches) * prime + static_cast<int>(job.kind);
  hash = hash * prime + static_cast<int>(fitting.offloads_state);
  for (const auto part : data::parts) {
    hash = hash * prime + (job.batch.*part).size();
    for (const auto& [name, tensor] : job.batch.*part) hash = hash * prime + std::hash<std::string>()(name);
  }
  return hash;
}

FittingStrategy StepRunner::plain_fitting(const Job& job) const {
  const std::int64_t each = (job.batch.inputs.samples() - 1) / strategy_.replicas() + 1;
  return {.micro_batches = std::clamp<std::int64_t>(each, 1, memory_.micro_batches.value_or(1)),
          .offloads_state = job.kind == StepKind::train && memory_.offload_state == Use::always};
}

bool StepRunner::is_state_offloaded() const {
  return std::ranges::any_of(body_.optimizers(), [](const Optimizer& optimizer) {
    OptimizerState& state = OptimizerState::of(optimizer);
    const std::lock_guard lock(state.mutex);
    return state.policy.offloads;
  });
}

bool StepRunner::starts_offloaded() const {
  return memory_.offload_state == Use::always || (may_offload_state() && is_state_offloaded());
}

void StepRunner::offload_state() {
  if (!may_offload_state()) fail<ValueError>("Trainer: on the CPU, offload_state needs an offload_folder");
  programs_.release_arenas();
  ranks().together([&] {
    for (const Optimizer& optimizer : body_.optimizers())
      OptimizerState::of(optimizer).adopt_policy(body_.state_policy(true), holders());
  });
}

StepTrace StepRunner::dry_trace(const Job& job, const FittingStrategy& fitting) {
  const data::Batch samples = eagerly([&] { return own_part(job); });
  const auto traced = [&] {
    TracedStep own;
    record(own, job, samples, fitting, Trace::Purpose::inspect);
    return for_planning(*own.trace, fitting.policy);
  };
  try {
    ModuleCopies copies;
    const Scoped on_copies(this_call.copies, &copies);
    return traced();
  } catch (const SplitError&) {
    throw;
  } catch (const ValueError&) {  // A loss may read what forward() stored in the user's own object.
    return traced();
  } catch (const GradientError&) {
    return traced();
  }
}

bool StepRunner::is_planned_from_its_own_trace(const Job& job) {
  if (memory_.micro_batches > 1) return false;  // User code runs once per micro-batch anyway.
  if (has_given_plan_) return false;  // The user called plan(), and expects steps to follow that plan.
  const std::uint64_t variant = variant_of(job, {});
  std::unique_lock lock(mutex_);
  if (const auto known = has_user_code_.find(variant); known != has_user_code_.end()) return known->second;
  lock.unlock();
  require_samples(job.batch, strategy_.replicas() > 1);
  const std::vector<int> found = on_replicas(Call::run, [job](StepRunner& self) {
    DryRun dry_run(std::nullopt);
    const Scoped dry(this_thread.dry_run, &dry_run);
    UserCodeWatch watch{.stops = true};
    const Scoped watching(this_call.user_code, &watch);
    const data::Batch samples = eagerly([&] { return own_part(job); });
    try {
      TracedStep own;
      self.record(own, job, samples, {}, Trace::Purpose::inspect);
      return 0;
    } catch (const UserCodeWatch::Found&) {
      return 1;
    }
  });
  lock.lock();
  return has_user_code_[variant] = found[0] != 0;
}

Planner StepRunner::plan_for(const std::shared_ptr<Step>& step, std::vector<Job> jobs,
                             const PlanOptions& options, bool may_fit) {
  const auto budget = within_budget();
  programs_.release_arenas();  // Their memory is available to the plan.
  // A real trace creates the optimizer state on the device. If the state then has to be offloaded, discard
  // it, so that it leaves no gaps in memory.
  std::vector<std::size_t> slots_before;
  const auto forget_trace = [&] {
    step->drop_traces();
    if (!slots_before.empty()) fitter_.note_step();
    for (std::size_t i = 0; i < slots_before.size(); ++i)
      OptimizerState::of(body_.optimizers()[i]).discard_slots_from(slots_before[i]);
    slots_before.clear();
  };
  if (step != nullptr && !step->traced_with && is_planned_from_its_own_trace(step->job)) {
    if (step->job.kind == StepKind::train && may_offload_state() && !starts_offloaded()) {
      for (const Optimizer& optimizer : body_.optimizers())
        slots_before.push_back(OptimizerState::of(optimizer).slots_made);
    }
    try {
      const FittingStrategy as_it_is{.offloads_state =
                                         step->job.kind == StepKind::train && starts_offloaded()};
      on_replicas(Call::run, [=](StepRunner& self) { return self.trace_and_run(*step, as_it_is, false); });
      step->traced_with = as_it_is;
      if (!step->waiting[0].trace->reason_to_stop().empty()) throw RecordingError("the step has run");
    } catch (const OutOfMemory&) {              // Even the weights do not fit; a dry run will give advice.
      if (reads_values_) slots_before.clear();  // The step's updates may have run.
      forget_trace();
    }
  }

  const auto trace = [this, step](const Job& job, const FittingStrategy& fitting, const DryRuns& dry_runs) {
    require_samples(job.batch, strategy_.replicas() > 1 || fitting.micro_batches > 1);
    const bool is_traced = step != nullptr && step->has_traces_for(fitting, strategy_.devices()[0].is_cpu());
    return on_replicas(Call::run, [=](StepRunner& self) {
      const Scoped dry(this_thread.dry_run, &dry_runs->at(this_local_rank()));
      const Scoped remembering(this_call.snapshots, step != nullptr ? &step->snapshots : nullptr);
      const Scoped<std::optional<Device>> on_card(this_thread.device,
                                                  DryRun::card().value_or(default_device()));
      return is_traced ? for_planning(*step->waiting[this_local_rank()].trace, fitting.policy)
                       : self.dry_trace(job, fitting);
    });
  };
  Planner::Setting setting{trace,   strategy_.replicas(), ranks(),     body_.model(),
                           memory_, options.limit,        options.card};
  setting.options.fit &= may_fit;
  // Once offloaded, the state stays so. Moving it for each batch shape would cost more than it saves.
  if (step != nullptr && fitter_.offloads_state()) setting.options.offload_state = Use::always;
  return ranks().together([&] {
    if (Planner planner = Planner::best(setting, jobs);
        slots_before.empty() || (planner.fits(0) && !planner.chosen()[0].strategy.offloads_state))
      return planner;
    forget_trace();
    return Planner::best(setting, jobs);
  });
}

Planner StepRunner::plan(std::vector<Job> jobs, const PlanOptions& options, bool may_fit) {
  has_given_plan_ = has_given_plan_ || may_fit;
  return plan_for(nullptr, std::move(jobs), options, may_fit);
}

void StepRunner::prepare(const std::function<std::vector<Job>()>& jobs) {
  const auto budget = within_budget();
  if (programs_.runs_directly() || !fitter_.looks_ahead(strategy_.devices())) return;
  std::vector<Job> all = jobs();
  if (std::ranges::any_of(all, [&](const Job& job) { return is_planned_from_its_own_trace(job); })) return;
  try {
    fitter_.prepare(std::move(all),
                    [this](std::vector<Job> own) { return plan_for(nullptr, std::move(own), {}, true); });
  } catch (const RecordingError&) {
    reads_values_ = true;
  }
}

Scoped<Account*> StepRunner::within_budget() const {
  return {this_thread.account, memory_.budget ? Account::of(*memory_.budget).get() : this_thread.account};
}

Bytes StepRunner::peak() const {
  Bytes most;
  for (const Device device : strategy_.devices())
    most = std::max(most, (memory_.budget ? memory_.budget->stats(device) : memory::stats(device)).peak);
  return most;
}

}  // namespace tare::nn
