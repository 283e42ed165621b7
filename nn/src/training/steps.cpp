#include "training/steps.h"

#include <tare/core/profiler.h>
#include <tare/ops/assemble.h>

#include "dispatch/mode.h"
#include "pipeline/shares.h"
#include "pipeline/stage.h"
#include "program/recorder.h"
#include "replica/rank_tensors.h"
#include "replica/samples.h"
#include "runtime/fail.h"
#include "runtime/log.h"
#include "runtime/thread.h"
#include "training/diagnosis.h"

namespace tare::nn {
namespace {

constexpr std::array parts = {&data::Batch::inputs, &data::Batch::targets, &data::Batch::weights};

void require_samples(const data::Batch& batch, bool is_split) {
  const std::int64_t samples = batch.inputs.samples();
  if (samples == 0)
    fail<ShapeError>("Trainer: got a batch of {}, expected at least one sample", batch.inputs);
  for (const auto part : parts) {
    for (const auto& [name, x] : batch.*part) {
      if (is_split && (x.rank() == 0 || x.shape()[0] != samples))
        fail<ShapeError>("Trainer: cannot split a batch of {} samples that has a tensor of {}", samples,
                         x.shape());
    }
  }
}

data::Batch own_part(const Job& job) {
  if (this_replica == nullptr) return job.batch;
  const auto out_of = job.share ? std::optional(job.batch.inputs.samples()) : std::nullopt;
  return data::map(job.share.value_or(job.batch), [&](const Tensor& x) { return own_samples(x, out_of); });
}

Tensors as_list(const data::Batch& batch) {
  Tensors list;
  for (const auto part : parts) {
    for (const auto& [name, tensor] : batch.*part) list.push_back(tensor);
  }
  return list;
}

Tensors as_list(const Fields& fields) { return as_list(data::Batch{fields}); }

data::Batch with_names_of(const data::Batch& batch, std::span<const Tensor> list) {
  auto next = list.begin();
  return data::map(batch, [&](const Tensor&) { return *next++; });
}

}  // namespace

Steps::Steps(Layer model, Objective objective, const TrainerOptions& options)
    : body_(std::move(model), std::move(objective), options),
      strategy_(options.strategy),
      memory_(options.memory),
      fitter_(options.memory, ranks()),
      replayer_(options.compile),
      is_eager_(replayer_.execution() == Execution::eager) {
  check(memory_);
}

template <class Work>
auto Steps::on_replicas(Call call, Work work) {
  Strategy::Runner& runner = Strategy::Runner::of(strategy_);
  const auto results = std::make_shared<std::vector<decltype(work(*this))>>(runner.devices().size());
  auto each = [self = shared_from_this(), results, work = std::move(work)] {
    (*results)[this_seat()] = work(*self);
  };
  try {
    call == Call::peek ? runner.peek(std::move(each))
                       : runner.run(std::move(each), Strategy::Runner::Wait::for_hosts);
  } catch (...) {
    has_failed_ = true;
    throw;
  }
  return std::move(*results);
}

Scoped<std::shared_ptr<Account>> Steps::within_budget() const {
  return {Account::current(), memory_.budget ? Account::of(*memory_.budget) : Account::current()};
}

Fields Steps::replay(const Job& job, const Tactics& tactics) {
  constexpr std::array names = {"training step", "test step", "prediction"};
  const ProfileScope scope(names.at(static_cast<std::size_t>(job.kind)));
  const data::Batch samples = own_part(job);
  if (is_eager_) return body_.run(job.kind, samples, tactics.micro_batches);
  Variant variant{job.kind, tactics.micro_batches, {}};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    for (const auto& [name, tensor] : samples.*parts[i]) variant.names[i].push_back(name);
  }
  std::unique_lock lock(mutex_);
  Known& known = variants_.try_emplace(variant, Known{static_cast<int>(variants_.size())}).first->second;
  lock.unlock();

  const auto body = [&](std::span<const Tensor> given) {
    const Fields outputs = body_.run(job.kind, with_names_of(samples, given), tactics.micro_batches);
    const std::lock_guard naming(mutex_);
    known.outputs.clear();
    for (const auto& [name, tensor] : outputs) known.outputs.push_back(name);
    return as_list(outputs);
  };
  const Scoped economy(current_economy(), tactics.economy);
  const Tensors results = replayer_.call(as_list(samples), std::ref(body), known.number);
  lock.lock();
  Fields outputs;
  for (std::size_t i = 0; i < results.size(); ++i) outputs.set(known.outputs.at(i), results[i]);
  return outputs;
}

Draft Steps::rehearse(const Job& job, const Tactics& tactics, Rehearsal& rehearsal) {
  const Scoped rehearsing(Rehearsal::active, &rehearsal);
  const Scoped<std::optional<Device>> on_card(thread_settings().device,
                                              Rehearsal::card().value_or(default_device()));
  const Scoped economy(current_economy(), tactics.economy);
  const data::Batch samples = eagerly([&] { return own_part(job); });
  const Tensors arguments = as_list(samples);
  Recording recording = Recorder::record(Context::current(0), arguments, [&](std::span<const Tensor> given) {
    return as_list(body_.run(job.kind, with_names_of(samples, given), tactics.micro_batches));
  });
  salvage(recording.program, recording.kept);

  Draft draft{default_device(), thread_count(), std::move(recording.program), {}};
  for (const Tensor& x : arguments) {
    draft.arguments.push_back(TensorImpl::of(x).storage);
    if (x.lengths().defined()) draft.arguments.push_back(TensorImpl::of(x.lengths()).storage);
  }
  simplify(draft.program, tactics.economy);
  return draft;
}

Planner Steps::plan(std::vector<Job> jobs, const PlanOptions& options, bool may_fit) {
  const auto budget = within_budget();
  release_arenas();  // What they take is to be had.
  const auto rehearse = [this](const Job& job, const Tactics& tactics, const Rehearsals& rehearsals) {
    require_samples(job.batch, strategy_.replicas() > 1 || tactics.micro_batches > 1);
    return on_replicas(
        Call::run, [=](Steps& steps) { return steps.rehearse(job, tactics, rehearsals->at(this_seat())); });
  };
  Planner::Setting setting{rehearse, strategy_.replicas(), ranks(), memory_, options.limit, options.card};
  setting.options.fit &= may_fit;
  return ranks().together([&] { return Planner(std::move(setting), std::move(jobs)); });
}

Fitter::MakePlanner Steps::planning() {
  return [this](std::vector<Job> jobs) { return plan(std::move(jobs)); };
}

void Steps::turn_eager(const RecordingError& why) {
  if (is_eager_.exchange(true)) return;
  write_log(LogLevel::warning,
            text("Trainer runs this model eagerly, which is slower and cannot be fitted to a limit: {}",
                 why.what()));
}

void Steps::prepare(const std::function<std::vector<Job>()>& jobs) {
  const auto budget = within_budget();
  if (is_eager_ || !fitter_.looks_ahead(strategy_.devices())) return;
  try {
    fitter_.prepare(jobs(), planning());
  } catch (const RecordingError& error) {
    turn_eager(error);
  }
}

std::vector<Fields> Steps::attempt(const Job& job, const Tactics& tactics) {
  require_samples(job.batch, strategy_.replicas() > 1 || tactics.micro_batches > 1);
  auto results = on_replicas(Call::run, [job, tactics](Steps& steps) { return steps.replay(job, tactics); });
  fitter_.note_step();
  return results;
}

std::vector<Fields> Steps::fitted(const Job& job) {
  auto [tactics, is_new] = fitter_.choice_for(job, strategy_.devices(), planning());
  if (is_new)
    release_arenas();  // What its recording makes must not come to lie behind them, in pages of its own.
  try {
    return attempt(job, tactics);
  } catch (const OutOfMemory&) {  // The step has changed nothing, so it can be taken another way.
    if (replayer_.execution() != Execution::recorded) throw;
    const Tactics other = fitter_.refit(job, planning());
    if (other == tactics) throw;
    tactics = other;
  }
  return attempt(job, tactics);
}

std::vector<Fields> Steps::everywhere(const Job& job) {
  const auto budget = within_budget();
  try {
    if (!is_eager_) return fitted(job);
  } catch (const RecordingError& error) {
    turn_eager(error);
  }
  const std::int64_t each = (job.batch.inputs.samples() - 1) / strategy_.replicas() + 1;
  return attempt(job,
                 {.micro_batches = std::clamp<std::int64_t>(each, 1, memory_.micro_batches.value_or(1))});
}

Job Steps::job_for(StepKind kind, const data::Batch& batch) const {
  if (!ranks().are_several()) return {kind, batch};
  const auto [own, samples] = data::aligned(batch, ranks());
  return {kind, data::shaped_like(own, samples), own};
}

Fields Steps::gathered(const Fields& own) const {
  if (!ranks().are_several()) return own;
  const OwnerScope owner(memory::Kind::data);
  return own.map(
      [&](const Tensor& x) { return concat(gather_tensors(ranks(), "the joining of shares", x)); });
}

std::int64_t Steps::run(StepKind kind, const data::Batch& batch) {
  const Job job = job_for(kind, batch);
  everywhere(job);
  if (kind == StepKind::train) ++steps_done_;
  return job.batch.inputs.samples();
}

std::int64_t Steps::steps_done() {
  if (has_failed_.exchange(false))
    steps_done_ = on_replicas(Call::peek, [](Steps& steps) { return steps.body_.steps_done(); })[0];
  return steps_done_;
}

std::optional<LossScale> Steps::loss_scale() {
  if (!body_.scales_loss()) return std::nullopt;
  return on_replicas(Call::peek, [](Steps& steps) { return steps.body_.loss_scale(); })[0];
}

Predicted Steps::predict(const Fields& inputs) {
  const Job job = job_for(StepKind::predict, {inputs});
  return {job.batch.inputs.samples(), gathered(joined(everywhere(job)))};
}

void Steps::release() {
  replayer_.release();
  body_.release();
}

NonFiniteError Steps::diagnose(const data::Batch& batch, const NonFiniteError& error) {
  const auto budget = within_budget();
  const std::int64_t step = steps_done() + 1;
  // A replica checks only its own share of the loss, and meets another's NaN in the summed gradients.
  const bool is_of_loss = std::string_view(error.what()).starts_with("the loss");
  const bool may_be_of_loss = strategy_.replicas() > 1 && !body_.is_custom() && !body_.has_sharded_table();
  if (!is_of_loss && !may_be_of_loss) return after_finite_loss(body_, error.what(), step);
  release_arenas();
  const Scoped<std::optional<Device>> first(thread_settings().device, strategy_.devices()[0]);
  const data::Batch own = job_for(StepKind::train, batch).share.value_or(batch);
  const data::Batch whole{gathered(own.inputs), gathered(own.targets), gathered(own.weights)};
  if (!is_of_loss && has_finite_loss(body_, whole)) return after_finite_loss(body_, error.what(), step);
  return nn::diagnose(body_, whole, step, strategy_.replicas());
}

Steps::Snapshot Steps::snapshot() {
  std::vector<Total> so_far = totals(StepKind::train);
  return {body_.seed(), steps_done(), std::move(so_far), loss_scale()};
}

void Steps::restore(Snapshot snapshot) {
  replayer_.release();
  body_.restart(snapshot.seed, snapshot.done, snapshot.loss_scale);
  steps_done_ = snapshot.done;
  restored_ = std::move(snapshot.totals);
}

Bytes Steps::peak() const {
  Bytes most;
  for (const Device device : strategy_.devices())
    most = std::max(most, (memory_.budget ? memory_.budget->stats(device) : memory::stats(device)).peak);
  return most;
}

std::vector<Steps::Total> Steps::totals(StepKind kind) {
  struct Read {
    Tallied total;
    std::vector<double> sums;
  };
  auto read = on_replicas(Call::peek, [kind](Steps& steps) {
    std::vector<Read> own;
    const auto totals = steps.body_.totals(kind);
    for (const Tallied& total : *totals) own.push_back({total, total.sums.to_vector<double>()});
    return own;
  });
  std::vector<Total> earlier = kind == StepKind::train ? restored_ : std::vector<Total>();
  if (read[0].empty()) return earlier;
  std::vector<Total> all;
  for (std::size_t i = 0; i < read[0].size(); ++i) {
    std::vector<double>& sums = read[0][i].sums;
    const Tallied& total = read[0][i].total;
    const auto add = [&](const std::vector<double>& more) {
      std::ranges::transform(sums, more, sums.begin(), std::plus());
    };
    for (const auto& other : std::span(read).subspan(1)) add(other.at(i).sums);
    const auto same = std::ranges::find(earlier, total.name, &Total::name);
    if (same != earlier.end() && same->sums.size() == sums.size()) add(same->sums);
    all.push_back({total.name, sums, total.finish(sums)});
  }
  return all;
}

Scores Steps::scores(StepKind kind) {
  Scores scores;
  for (const Total& total : totals(kind)) scores.entries.emplace_back(total.name, total.value);
  return scores;
}

void Steps::reset_scores(StepKind kind) {
  if (kind == StepKind::train) restored_.clear();
  on_replicas(Call::peek, [kind](Steps& steps) {
    const auto totals = steps.body_.totals(kind);
    for (const Tallied& total : *totals) total.sums.fill(0);
    return std::monostate();
  });
}

}  // namespace tare::nn
