#include "training/steps.h"

#include <tare/ops/assemble.h>
#include <tare/ops/math.h>

#include "dispatch/mode.h"
#include "model/pending.h"
#include "model/state.h"
#include "random/keys.h"
#include "runtime/log.h"
#include "update/op.h"

namespace tare::nn {
namespace {

constexpr std::array parts = {&data::Batch::inputs, &data::Batch::targets, &data::Batch::weights};

void clear_gradients(const Module& model) {
  for (const Tensor& value : existing_values(model)) value.clear_grad();
}

Tensor lasting_zeros(const Shape& shape, DType dtype, Device device) {
  const OwnerScope owner(memory::Kind::optimizer_state);
  return eagerly([&] { return zeros(shape, {dtype, device}); });
}

}  // namespace

Steps::Steps(Layer model, Objective objective, const TrainerOptions& options)
    : model_(std::move(model)),
      objective_(std::move(objective)),
      strategy_(options.strategy),
      seed_(options.seed ? *options.seed : next_seed()),
      locals_(strategy_.replicas()) {
  while (replayers_.size() < locals_.size()) replayers_.emplace_back(options.compile);
}

void Steps::add_scores(Kind kind, const Replica& replica, const std::vector<Tallied>& scores) {
  std::vector<Tallied>& totals = locals_[replica.index()].totals.at(static_cast<int>(kind));
  for (std::size_t i = 0; i < scores.size(); ++i) {
    // The terms of a loss change when a layer is frozen.
    if (i == totals.size() || totals[i].name != scores[i].name ||
        totals[i].sums.shape() != scores[i].sums.shape()) {
      totals.resize(i);
      totals.push_back({scores[i].name, lasting_zeros(scores[i].sums.shape(), float64, replica.device()),
                        scores[i].finish});
    }
    totals[i].sums += scores[i].sums;
  }
}

void Steps::train(const Replica& replica, const data::Batch& batch) {
  Tensor& steps_done = locals_[replica.index()].steps_done;
  if (!steps_done.defined()) steps_done = lasting_zeros({}, int64, replica.device());
  const RandomScope random(seed_, steps_done);
  PendingWrites pending;
  clear_gradients(*model_);
  try {
    const std::vector<Tallied> scores = objective_.train(batch);
    pending.commit();
    dispatch(Increment(), {steps_done}, {steps_done});
    add_scores(Kind::train, replica, scores);
  } catch (...) {
    clear_gradients(*model_);
    throw;
  }
  clear_gradients(*model_);
}

Fields Steps::step(Kind kind, const Replica& replica, const data::Batch& whole) {
  data::Batch batch;
  for (const auto part : parts) {
    const OwnerScope owner(memory::Kind::input);
    batch.*part = (whole.*part).map([&](const Tensor& x) { return replica.shard(x); });
  }
  const OwnerScope owner(memory::Kind::activation);
  const Training training(kind == Kind::train);
  if (kind == Kind::train) {
    train(replica, batch);
    return {};
  }
  const NoGrad no_grad;
  if (kind == Kind::test) {
    add_scores(kind, replica, objective_.test(batch));
    return {};
  }
  const Fields outputs = model_(batch.inputs);
  const OwnerScope result(memory::Kind::data);
  return outputs.to(Device::cpu());
}

Fields Steps::replay(Kind kind, const Replica& replica, const data::Batch& whole) {
  if (is_eager_) return step(kind, replica, whole);
  Variant variant{kind, {}};
  Tensors arguments;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    for (const auto& [name, tensor] : whole.*parts[i]) {
      variant.names[i].push_back(name);
      arguments.push_back(tensor);
    }
  }
  std::unique_lock lock(variants_mutex_);
  Known& known = variants_.try_emplace(variant, Known{static_cast<int>(variants_.size())}).first->second;
  lock.unlock();

  const auto body = [&](std::span<const Tensor> given) {
    data::Batch batch;
    auto next = given.begin();
    for (const auto part : parts) batch.*part = (whole.*part).map([&](const Tensor&) { return *next++; });
    const Fields outputs = step(kind, replica, batch);
    const std::lock_guard naming(variants_mutex_);
    known.outputs.clear();
    Tensors results;
    for (const auto& [name, tensor] : outputs) {
      known.outputs.push_back(name);
      results.push_back(tensor);
    }
    return results;
  };
  try {
    const Tensors results = replayers_[replica.index()].call(arguments, std::ref(body), known.number);
    lock.lock();
    Fields outputs;
    for (std::size_t i = 0; i < results.size(); ++i) outputs.set(known.outputs.at(i), results[i]);
    return outputs;
  } catch (const RecordingError& error) {
    if (!is_eager_.exchange(true))
      write_log(LogLevel::warning,
                text("Trainer runs this model eagerly, which is slower: {}", error.what()));
  }
  return step(kind, replica, whole);
}

void Steps::run(Kind kind, const data::Batch& batch) {
  if (batch.inputs.samples() == 0)
    fail<ShapeError>("Trainer: got a batch of {}, expected at least one sample", batch.inputs);
  strategy_.run([&](const Replica& replica) { replay(kind, replica, batch); });
}

Fields Steps::predict(const Fields& inputs) {
  std::vector<Fields> shards(strategy_.replicas());
  strategy_.run(
      [&](const Replica& replica) { shards[replica.index()] = replay(Kind::predict, replica, {inputs}); });
  Fields whole;
  for (const auto& [name, first] : shards[0]) {
    Tensors all;
    for (const Fields& shard : shards) all.push_back(shard[name]);
    whole.set(name, all.size() == 1 ? first : concat(all));
  }
  return whole;
}

void Steps::release_arenas() const {
  for (const detail::Replayer& replayer : replayers_) replayer.release_arena();
}

Scores Steps::scores(Kind kind) const {
  const auto totals_of = [&](int replica) -> const std::vector<Tallied>& {
    return locals_[replica].totals.at(static_cast<int>(kind));
  };
  std::vector<std::vector<std::vector<double>>> read(locals_.size());
  strategy_.run([&](const Replica& replica) {
    for (const Tallied& total : totals_of(replica.index()))
      read[replica.index()].push_back(total.sums.to_vector<double>());
  });
  Scores scores;
  for (std::size_t i = 0; i < read[0].size(); ++i) {
    std::vector<double> sums(read[0][i].size());
    for (const auto& part : read) std::ranges::transform(sums, part[i], sums.begin(), std::plus());
    scores.entries.emplace_back(totals_of(0)[i].name, totals_of(0)[i].finish(sums));
  }
  return scores;
}

void Steps::reset_scores(Kind kind) {
  strategy_.run([&](const Replica& replica) {
    for (const Tallied& total : locals_[replica.index()].totals.at(static_cast<int>(kind)))
      total.sums.fill(0);
  });
}

}  // namespace tare::nn
