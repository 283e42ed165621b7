#include "training/steps.h"

#include <tare/ops/assemble.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include "dispatch/mode.h"
#include "model/state.h"
#include "random/keys.h"
#include "runtime/log.h"
#include "update/op.h"

namespace tare::nn {
namespace {

data::Batch shard_of(const Replica& replica, const data::Batch& whole) {
  if (!whole.targets.defined())
    fail<ValueError>("Trainer: the data has no targets, so it can only be used to predict");
  if (whole.inputs.rank() == 0 || whole.inputs.shape()[0] == 0) {
    fail<ShapeError>("Trainer: got a batch of {}, expected at least one sample", whole.inputs.shape());
  }
  const OwnerScope owner(memory::Kind::input);
  const auto shard = [&](const Tensor& x) { return x.defined() ? replica.shard(x) : x; };
  return {shard(whole.inputs), shard(whole.targets), shard(whole.weights)};
}

/// The values of a loss or metric, with samples along the first axis. A scalar stands for each of the
/// samples.
Tensor per_sample(const std::string& name, const Tensor& values, const data::Batch& batch) {
  const std::int64_t samples = batch.inputs.shape()[0];
  if (values.rank() == 0 && !batch.weights.defined()) return broadcast_to(values, {samples});
  if (values.rank() == 0 || values.shape()[0] != samples) {
    fail<ShapeError>("{}: it gave values of {} for a batch of {}, expected one for each sample or token",
                     name, values.shape(), samples);
  }
  return values;
}

Tensor weighted(const Tensor& values, const Tensor& weights) {
  if (!weights.defined()) return values;
  Shape aligned = weights.shape();
  if (aligned.rank() > values.rank() || aligned != values.shape().slice(0, aligned.rank())) {
    fail<ShapeError>("Trainer: got weights of {} for losses of {}, expected the same leading axes", aligned,
                     values.shape());
  }
  while (aligned.rank() < values.rank()) aligned.push_back(1);
  return values * reshape(weights.to(values.dtype()), aligned);
}

void clear_gradients(const Module& model) {
  for (const Tensor& value : existing_values(model)) value.clear_grad();
}

}  // namespace

Steps::Steps(Layer model, Optimizer optimizer, Loss loss, const TrainerOptions& options)
    : model_(std::move(model)),
      optimizer_(std::move(optimizer)),
      loss_(std::move(loss)),
      metrics_(options.metrics),
      strategy_(options.strategy),
      seed_(options.seed ? *options.seed : next_seed()),
      locals_(strategy_.replicas()) {
  while (replayers_.size() < locals_.size()) replayers_.emplace_back(options.compile);
  for (const Metric& metric : metrics_) {
    if (metric.name() == "loss" || std::ranges::count(metrics_, metric.name(), &Metric::name) > 1) {
      fail<ValueError>("Trainer: two scores are named '{}'; name each, as in nn::Metric(\"name\", function)",
                       metric.name());
    }
  }
}

Steps::Local& Steps::local(const Replica& replica) {
  Local& own = locals_[replica.index()];
  if (!own.totals.defined()) {
    const OwnerScope owner(memory::Kind::optimizer_state);
    own = eagerly([&] {
      return Local{zeros({}, {int64, replica.device()}),
                   zeros({2 * (1 + std::ssize(metrics_))}, {float64, replica.device()})};
    });
  }
  return own;
}

Steps::Outcome Steps::evaluate(const Replica& replica, const data::Batch& whole) const {
  const data::Batch batch = shard_of(replica, whole);
  const OwnerScope owner(memory::Kind::activation);
  const Tensor prediction = model_(batch.inputs);
  const Tensor losses =
      weighted(per_sample(loss_.name(), loss_(prediction, batch.targets), batch), batch.weights);
  // Divided by the whole batch's count, the shares of all replicas add up to its mean.
  const Tensor share =
      sum(losses) / (whole.inputs.shape()[0] * losses.shape().slice(1, losses.rank()).elements());

  const NoGrad no_grad;
  Tensors totals;
  const auto tally = [&](const Tensor& values) {
    totals.push_back(sum(values.to(float64)));
    totals.push_back(full({}, values.elements(), {float64, replica.device()}));
  };
  tally(losses);
  for (const Metric& metric : metrics_)
    tally(per_sample(metric.name(), metric(prediction, batch.targets), {batch.inputs}));
  return {share, stack(totals)};
}

Tensors Steps::train_step(const Replica& replica, const data::Batch& batch) {
  const Local& own = local(replica);
  const Training training;
  const RandomScope random(seed_, own.steps_done);
  clear_gradients(*model_);
  try {
    const Outcome outcome = evaluate(replica, batch);
    outcome.loss.backward();
    optimizer_.step(*model_);
    dispatch(Increment(), {own.steps_done}, {own.steps_done});
    own.totals += outcome.totals;
  } catch (...) {
    clear_gradients(*model_);
    throw;
  }
  return {};
}

Tensors Steps::test_step(const Replica& replica, const data::Batch& batch) {
  const Training training(false);
  const NoGrad no_grad;
  local(replica).totals += evaluate(replica, batch).totals;
  return {};
}

Tensors Steps::predict_step(const Replica& replica, const data::Batch& batch) {
  const Training training(false);
  const NoGrad no_grad;
  const OwnerScope input(memory::Kind::input);
  const Tensor prediction = model_(replica.shard(batch.inputs));
  const OwnerScope result(memory::Kind::data);
  return {prediction.to(Device::cpu())};
}

Tensors Steps::run(Kind kind, const Replica& replica, const data::Batch& batch,
                   Tensors (Steps::*body)(const Replica&, const data::Batch&)) {
  const auto on = [&](std::span<const Tensor> x) { return (this->*body)(replica, {x[0], x[1], x[2]}); };
  try {
    if (!is_eager_) {
      return replayers_[replica.index()].call(std::array{batch.inputs, batch.targets, batch.weights},
                                              std::ref(on), static_cast<int>(kind));
    }
  } catch (const RecordingError& error) {
    if (!is_eager_.exchange(true)) {
      write_log(LogLevel::warning,
                text("Trainer runs this model eagerly, which is slower: {}", error.what()));
    }
  }
  return (this->*body)(replica, batch);
}

void Steps::train(const data::Batch& batch) {
  strategy_.run([&](const Replica& replica) { run(Kind::train, replica, batch, &Steps::train_step); });
}

void Steps::test(const data::Batch& batch) {
  strategy_.run([&](const Replica& replica) { run(Kind::test, replica, batch, &Steps::test_step); });
}

Tensor Steps::predict(const Tensor& inputs) {
  Tensors shards(strategy_.replicas());
  strategy_.run([&](const Replica& replica) {
    shards[replica.index()] = run(Kind::predict, replica, {inputs}, &Steps::predict_step)[0];
  });
  return shards.size() == 1 ? shards[0] : concat(shards);
}

void Steps::release_arenas() const {
  for (const detail::Replayer& replayer : replayers_) replayer.release_arena();
}

Scores Steps::scores() const {
  std::vector<std::vector<double>> totals(locals_.size());
  strategy_.run([&](const Replica& replica) {
    totals[replica.index()] = locals_[replica.index()].totals.to_vector<double>();
  });
  Scores scores;
  for (std::size_t i = 0; i <= metrics_.size(); ++i) {
    double sum = 0;
    double count = 0;
    for (const std::vector<double>& part : totals) {
      sum += part[2 * i];
      count += part[2 * i + 1];
    }
    scores.entries.emplace_back(i == 0 ? "loss" : metrics_[i - 1].name(), sum / count);
  }
  return scores;
}

void Steps::reset_scores() {
  strategy_.run([&](const Replica& replica) { local(replica).totals.fill(0); });
}

}  // namespace tare::nn
