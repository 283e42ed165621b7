#include "step/step.h"

#include <tare/ops/assemble.h>
#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include <unordered_set>

#include "autograd/node.h"
#include "model/finite.h"
#include "model/omissions.h"
#include "model/state.h"
#include "pipeline/stage.h"
#include "random/keys.h"
#include "replica/collectives.h"
#include "replica/samples.h"
#include "replicas/across.h"
#include "step/strategy_runner.h"
#include "tensor/precision.h"
#include "tensor/tracer.h"
#include "trace/trace.h"
#include "update/op.h"

namespace tare::nn {
namespace {

Tensor lasting_zeros(const Shape& shape) {
  const OwnerScope owner(memory::Kind::optimizer_state);
  return eagerly([&] { return zeros(shape, {float64}); });
}

void add(std::vector<Tallied>& totals, const std::vector<Tallied>& part) {
  const WithinShard within_shard;
  for (std::size_t i = 0; i < part.size(); ++i) {
    if (i == totals.size()) {
      totals.push_back(part[i]);
    } else {
      totals[i].sums = totals[i].sums + part[i].sums;
    }
  }
}

/// All-reduces the scores, so that each rank can later read the totals without the other ranks.
void sum_over_ranks(std::vector<Tallied>& scores) {
  if (this_replica() == nullptr || !this_replica()->group->ranks.are_several() || scores.empty()) return;
  const WithinShard within_shard;
  Tensors parts;
  for (const Tallied& score : scores) parts.push_back(flatten(score.sums.detach().to(float64)));
  const Tensor all = sum_over_replicas(concat(parts));
  for (std::int64_t first = 0; Tallied & score : scores) {
    const std::int64_t start = std::exchange(first, first + score.sums.elements());
    score.sums = reshape(slice(all, 0, {start, first}), score.sums.shape());
  }
}

/// Throws if this step's backward passes left a gradient on a tensor outside `model`.
void require_all_trained(const Module& model) {
  std::unordered_set<const TensorImpl*> own;
  for (const Tensor& value : existing_values(model)) own.insert(&TensorImpl::of(value));
  std::shared_ptr<TensorImpl> untrained;
  for (const std::weak_ptr<TensorImpl>& reached : BackwardLog::own().variables) {
    const std::shared_ptr<TensorImpl> variable = reached.lock();
    if (variable != nullptr && !own.contains(variable.get()) && variable->grad.defined())
      untrained = variable;
  }
  if (untrained != nullptr) refuse_untrained(*untrained);
}

/// Runs one pass of a step. The members of the user's modules must change only once per step, so every pass
/// but the first runs on copies.
void run_pass(const WholeBatch* whole, const std::function<void()>& pass) {
  const bool is_dry = this_call.copies != nullptr || this_thread.dry_run != nullptr;
  ModuleSnapshots* snapshots = is_dry || this_local_rank() > 0 ? nullptr : this_call.snapshots;
  const bool is_first = snapshots != nullptr && !snapshots->are_originals_used.exchange(true);
  // A loss may read a tensor that forward() has just stored in the user's own object.
  const bool needs_originals = whole == nullptr || whole->may_keep_tensors;
  if (is_first || (needs_originals && (is_dry || this_local_rank() == 0))) return pass();
  ModuleCopies copies;
  const Scoped on_copies(this_call.copies, &copies);
  pass();
}

}  // namespace

Tensors as_list(const data::Batch& batch) {
  Tensors list;
  for (const auto part : data::parts) {
    for (const auto& [name, tensor] : batch.*part) list.push_back(tensor);
  }
  return list;
}

Fields joined(const std::vector<Fields>& parts) {
  if (parts.size() == 1) return parts[0];
  Fields whole;
  for (const auto& [name, first] : parts[0]) {
    Tensors all;
    for (const Fields& part : parts) all.push_back(part[name]);
    whole.set(name, concat(all));
  }
  return whole;
}

StepBody::StepBody(Layer model, Objective objective, const TrainerOptions& options)
    : model_(std::move(model)),
      objective_(std::move(objective)),
      seed_(ranks_of(options.strategy)
                .from_chief("the making of a Trainer", options.seed ? *options.seed : next_seed())),
      may_split_statistics_(options.memory.split_batch_norm),
      checks_finite_(options.check_finite),
      shards_state_(options.memory.shard_state),
      offload_folder_(options.memory.offload_folder),
      precision_(options.precision) {
  if (precision_ == PrecisionPolicy::mixed_float16) scaler_.emplace(options.loss_scale);
}

std::shared_ptr<std::vector<Tallied>> StepBody::totals(StepKind kind) {
  const std::shared_ptr<Totals> own = totals_.own([] { return std::make_shared<Totals>(); });
  return {own, &real_or_dry(*own).at(static_cast<int>(kind))};
}

void StepBody::add_scores(StepKind kind, std::vector<Tallied> scores, PendingWrites& pending) {
  sum_over_ranks(scores);
  const auto own = totals(kind);
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const Tallied& score = scores[i];
    // The terms of a loss change when a layer is frozen.
    if (i == own->size() || (*own)[i].name != score.name || (*own)[i].sums.shape() != score.sums.shape()) {
      own->resize(i);
      own->push_back({score.name, lasting_zeros(score.sums.shape()), score.finish});
    }
    pending.add((*own)[i].sums, (*own)[i].sums + score.sums);
  }
}

bool StepBody::has_sharded_table() const {
  return std::ranges::any_of(
      model_->parameters(), [](const NamedParameter& named) { return table_of(named.parameter) != nullptr; });
}

std::optional<LossScale> StepBody::loss_scale() {
  return scaler_ ? std::optional(scaler_->read()) : std::nullopt;
}

void StepBody::release() { restart(seed_, steps_done(), loss_scale()); }

void StepBody::restart(std::uint64_t seed, std::int64_t steps_done,
                       const std::optional<LossScale>& loss_scale) {
  seed_ = seed;
  counter_.reset(steps_done);
  if (scaler_) scaler_->reset(loss_scale.value_or(scaler_->initial()));
  for (const std::shared_ptr<Totals>& own : totals_.all()) *own = {};
}

std::uint64_t StepBody::version() const {
  std::uint64_t all = ModuleState::of(*model_).version();
  for (const Optimizer& optimizer : objective_.optimizers)
    all += OptimizerState::of(optimizer).schedule_changes;
  return all;
}

void StepBody::in_parts(const data::Batch& samples, const Parts& parts, const Part& counting,
                        const Part& part) const {
  if (parts.micro_batches == 1 && parts.whole_batch == nullptr)
    return run_pass(nullptr, [&] { part(data::map(samples, as_shard)); });
  Split split = is_split() ? *Split::active() : Split();
  const Scoped<BatchSplit*> splitting(this_thread.split, &split);
  split.whole_batch = parts.whole_batch;
  const auto compared = [&](const Part& pass, const data::Batch& batch) {
    split.whole_batch->start_part(batch.inputs.samples());
    run_pass(split.whole_batch, [&] { pass(batch); });
    split.whole_batch->finish_part();
  };
  if (split.has_whole_batch) return (is_custom() ? part : counting)(data::map(samples, as_shard));
  if (parts.micro_batches == 1) return compared(part, data::map(samples, as_shard));

  const std::int64_t count = samples.inputs.samples();
  const Shard own = this_replica() != nullptr ? this_replica()->shard : Shard{0, count, count};
  MicroBatches micro_batches(parts.micro_batches, own, may_split_statistics_);
  split.micro_batches = &micro_batches;
  // The counting pass replaces the whole-batch trace if it sees all samples, or if there is no such trace.
  WholeBatch own_samples(own);
  own_samples.may_keep_tensors = parts.whole_batch == nullptr || parts.whole_batch->may_keep_tensors;
  const bool stands_in = parts.whole_batch == nullptr || this_replica() == nullptr;
  if (stands_in) split.whole_batch = &own_samples;
  const auto next_batch = [&] {
    return data::map(samples, [](const Tensor& x) { return as_shard(micro_batch_of(x)); });
  };
  {
    // In eager mode the counting pass really runs, so it must not keep activations for a backward pass.
    const Scoped grad(this_thread.grad, this_thread.grad && current_mode() == Mode::trace);
    const Scoped unchecked(this_thread.skips_checks, true);
    const PendingWrites forgotten;
    stands_in ? run_pass(&own_samples, [&] { counting(next_batch()); }) : compared(counting, next_batch());
  }
  while (micro_batches.next()) compared(part, next_batch());
}

std::optional<WholeBatch> StepBody::trace_whole_batch(StepKind kind, const data::Batch& batch,
                                                      const FittingStrategy& fitting) {
  const std::int64_t samples = batch.inputs.samples();
  const data::Batch shapes = data::shaped_like(batch, samples);
  WholeBatch whole({0, samples, samples});
  Split split = is_split() ? *Split::active() : Split();
  split.has_whole_batch = true;
  split.whole_batch = &whole;
  const Scoped<BatchSplit*> unsplit(this_thread.split, &split);
  ModuleCopies copies;
  const Scoped on_copies(this_call.copies, &copies);
  Trace trace(as_list(shapes), Trace::Purpose::inspect);
  bool is_whole = false;
  try {
    trace.record([&] {
      run(kind, shapes, {1, &whole, {}, fitting.offloads_state});
      return Tensors();
    });
    is_whole = true;
  } catch (const SplitError&) {
    throw;
  } catch (const RecordingError&) {
    whole.is_cut_short = !whole.is_for_replicas && fitting.micro_batches == 1 && samples >= replica_count();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the step will report what is no fault of this
                            // pass alone.
  }

  const std::vector<int> with_copies = trace.kept_results();
  copies.clear();
  const std::vector<int> without = trace.kept_results();
  const auto is_of_shard = [&](int buffer) { return trace.bindings()[buffer].storage->is_from_shard; };
  if (this_replica() != nullptr && this_replica()->group->devices.size() > 1 &&
      (with_copies != without || (is_whole && std::ranges::any_of(without, is_of_shard)))) {
    throw SplitError(
        "the step stores values of its samples outside the step, for example in a member of a module, which "
        "all replicas share; return the values instead, or pass them to add_loss()");
  }
  whole.may_keep_tensors = !is_whole || with_copies != without;
  return is_whole || whole.is_cut_short ? std::optional(std::move(whole)) : std::nullopt;
}

void StepBody::train(const data::Batch& samples, const Parts& parts) {
  if (parts.micro_batches > 1 && !objective_.update)
    fail<ValueError>(
        "a custom training step makes its own updates, so it cannot be split into micro-batches");
  const Tensor steps = counter_.get();
  const auto barriers = [] { return this_replica() != nullptr ? this_replica()->barriers : 0; };
  const std::int64_t barriers_before = barriers();
  const RandomScope random(seed_, steps);
  PendingWrites pending;
  const std::optional<GradientScale> scale =
      scaler_ ? std::optional(scaler_->for_step(pending)) : std::nullopt;
  const Scoped scaling(this_thread.gradient_scale, scale ? &*scale : nullptr);
  // The loss of a custom step is known only from its call of backward(), so check it there.
  const BackwardObserver check = check_finite;
  const Scoped checking(this_thread.backward_observer,
                        checks_finite_ && !objective_.update ? &check : nullptr);
  const Scoped checking_updates(this_call.checks_finite, checks_finite_);
  const auto note_step = [this](const OptimizerState& used) {
    const auto is_it = [&](const Optimizer& listed) { return &OptimizerState::of(listed) == &used; };
    if (std::ranges::none_of(objective_.optimizers, is_it)) has_unsaved_state_ = true;
  };
  bool has_stopped = is_split() && Split::active()->has_whole_batch;
  const auto stops = [&](const Tensor& loss) {
    return has_stopped = parts.micro_batches == 1 && parts.has_rest && parts.has_rest(loss);
  };
  const TrainerStep step{*model_, !is_custom(), note_step, [this] { has_unsaved_state_ = true; }, stops};
  const Scoped<const TrainerStep*> stepping(this_call.trainer_step, &step);
  const StatePolicy policy = state_policy(parts.offloads_state);
  const Scoped placing(this_call.state_policy, &policy);
  const Scoped logging(BackwardLog::own(),
                       {.passes = BackwardLog::own().passes, .variables = {}, .keeps_all = true});
  forget_omissions(Omission::added_losses);

  model_->clear_grad();
  try {
    std::vector<Tallied> scores;
    in_parts(samples, parts, objective_.test,
             [&](const data::Batch& batch) { add(scores, objective_.train(batch)); });
    if (has_stopped) return is_custom() ? model_->clear_grad() : void();
    require_all_trained(*model_);
    if (checks_finite_ && objective_.update) check_finite(scores[0].sums);
    pending.check();
    add_scores(StepKind::train, std::move(scores), pending);
    if (objective_.update) objective_.update();
    if (barriers() == barriers_before) barrier();  // No optimizer has begun the commit.
    pending.commit();
    dispatch(Increment(), {steps}, {steps});
  } catch (...) {
    model_->clear_grad();
    throw;
  }
  model_->clear_grad();
}

Tensor StepBody::forward_only(const data::Batch& samples, std::int64_t micro_batches) {
  const OwnerScope owner(memory::Kind::activation);
  const Training training;
  const NoGrad no_grad;
  const RandomScope random(seed_, counter_.get());
  const PrecisionScope precision(precision_);
  const PendingWrites forgotten;
  const Step& pass = objective_.update ? objective_.test : objective_.train;
  std::vector<Tallied> scores;
  in_parts(samples, {micro_batches}, pass, [&](const data::Batch& batch) { add(scores, pass(batch)); });
  return scores.empty() ? Tensor() : scores[0].sums;
}

void StepBody::test(const data::Batch& samples, const Parts& parts) {
  PendingWrites pending;
  std::vector<Tallied> scores;
  in_parts(samples, parts, objective_.test,
           [&](const data::Batch& batch) { add(scores, objective_.test(batch)); });
  if (is_split() && Split::active()->has_whole_batch) return;
  add_scores(StepKind::test, std::move(scores), pending);
  barrier();  // All replicas count the batch, or none does.
  pending.commit();
}

Fields StepBody::predict(const data::Batch& samples, const Parts& parts) const {
  std::vector<Fields> results;
  const auto on_host = [](const Tensor& x) {
    const OwnerScope result(memory::Kind::data);
    return with_labels(x.to(Device::cpu()).detach(), {.padded = labels_of(x).padded});
  };
  in_parts(
      samples, parts, [&](const data::Batch& batch) { model_(batch.inputs); },
      [&](const data::Batch& batch) { results.push_back(model_(batch.inputs).map(raised).map(on_host)); });
  const OwnerScope result(memory::Kind::data);
  const WithinShard within_shard;
  return results.empty() ? Fields() : joined(results);
}

Fields StepBody::run(StepKind kind, const data::Batch& samples, const Parts& parts) {
  const DrawsUndoneOnFailure undo;
  const OwnerScope owner(memory::Kind::activation);
  const Training training(kind == StepKind::train);
  const PrecisionScope precision(precision_);
  if (kind == StepKind::train) {
    train(samples, parts);
    return {};
  }
  const NoGrad no_grad;
  if (kind == StepKind::predict) return predict(samples, parts);
  test(samples, parts);
  return {};
}

}  // namespace tare::nn
