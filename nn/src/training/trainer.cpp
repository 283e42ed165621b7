// The loops over epochs and batches.
#include <tare/nn/trainer.h>
#include <tare/ops/view.h>
#include <mutex>

#include "memory/owner.h"
#include "runtime/fail.h"
#include "training/progress.h"
#include "training/steps.h"

namespace tare::nn {
namespace {

constexpr std::int64_t default_batch_size = 32;

data::Dataset in_batches(std::string_view call, const data::Dataset& data,
                         std::optional<std::int64_t> batch_size) {
  if (data.samples() == 0) fail<ValueError>("{}: the data has no samples", call);
  if (!data.is_batched()) return data.batch(batch_size.value_or(default_batch_size));
  if (batch_size) fail<ValueError>("{}: got a batch_size for a data set that is batched already", call);
  return data;
}

/// Until the result goes out of scope, the steps keep their arenas.
auto lend_arenas(const Steps& steps) {
  const auto release = [](const Steps* borrower) { borrower->release_arenas(); };
  return std::unique_ptr<const Steps, decltype(release)>(&steps);
}

}  // namespace

struct Trainer::State {
  State(const Layer& model, const Optimizer& optimizer, const Loss& loss, const TrainerOptions& options)
      : steps(model, optimizer, loss, options) {}

  Steps steps;
  History history;
  std::recursive_mutex scoring;  // Held by the calls that share the steps' running totals.
};

Trainer::Trainer(const Layer& model, const Optimizer& optimizer, const Loss& loss,
                 const TrainerOptions& options)
    : state_(std::make_shared<State>(model, optimizer, loss, options)) {}

History Trainer::fit(const data::Dataset& data, const FitOptions& options) const {
  if (options.epochs < 0 || options.max_steps.value_or(0) < 0)
    fail<ValueError>("fit: epochs and max_steps must not be negative");
  const data::Dataset batches = in_batches("fit", data, options.batch_size);
  std::optional<data::Dataset> validation = options.validation_data;
  if (validation)
    validation = in_batches("fit: validation_data", *validation,
                            validation->is_batched() ? std::nullopt : options.batch_size);

  const std::lock_guard lock(state_->scoring);
  Steps& steps = state_->steps;
  const auto loan = lend_arenas(steps);
  std::vector<Scores>& epochs = state_->history.epochs;
  const std::int64_t last_epoch = std::ssize(epochs) + options.epochs;
  for (std::int64_t left = options.max_steps.value_or(INT64_MAX);
       std::ssize(epochs) < last_epoch && left > 0;) {
    Progress progress(text("Epoch {}/{}", epochs.size() + 1, last_epoch), batches.size(), batches.samples());
    steps.reset_scores();
    for (const data::Batch& batch : batches) {
      steps.train(batch);
      progress.step(batch.inputs.shape()[0], [&] { return steps.scores(); });
      if (--left == 0) break;
    }
    Scores scores = steps.scores();
    progress.stop_clock();
    if (validation) {
      for (const auto& [name, value] : evaluate(*validation).entries)
        scores.entries.emplace_back("val_" + name, value);
    }
    progress.finish(scores);
    epochs.push_back(std::move(scores));
  }
  return state_->history;
}

History Trainer::fit(const Tensor& inputs, const Tensor& targets, const FitOptions& options) const {
  const data::Dataset data = data::from_tensors(inputs, targets);
  return fit(options.shuffle ? data.shuffle() : data, options);
}

Scores Trainer::train_on_batch(const data::Batch& batch) const {
  const std::lock_guard lock(state_->scoring);
  state_->steps.reset_scores();
  state_->steps.train(batch);
  return state_->steps.scores();
}

Scores Trainer::evaluate(const data::Dataset& data, const EvaluateOptions& options) const {
  const data::Dataset batches = in_batches("evaluate", data, options.batch_size);
  const std::lock_guard lock(state_->scoring);
  const auto loan = lend_arenas(state_->steps);
  state_->steps.reset_scores();
  for (const data::Batch& batch : batches) state_->steps.test(batch);
  return state_->steps.scores();
}

Scores Trainer::evaluate(const Tensor& inputs, const Tensor& targets, const EvaluateOptions& options) const {
  return evaluate(data::from_tensors(inputs, targets), options);
}

std::vector<RecordingInfo> Trainer::recordings() const { return state_->steps.recordings(); }

Tensor Trainer::predict(const data::Dataset& data, const PredictOptions& options) const {
  const data::Dataset batches = in_batches("predict", data, options.batch_size);
  const auto loan = lend_arenas(state_->steps);
  const OwnerScope owner(memory::Kind::data);
  Tensor all;
  std::int64_t done = 0;
  for (const data::Batch& batch : batches) {
    const Tensor part = state_->steps.predict(batch.inputs);
    const std::int64_t samples = batch.inputs.shape()[0];
    if (part.rank() == 0 || part.shape()[0] != samples) {
      fail<ShapeError>("predict: the model gave {} for a batch of {}, expected one entry for each sample",
                       part.shape(), samples);
    }
    if (!all.defined())
      all = empty(join({batches.samples()}, part.shape().slice(1, part.rank())), like(part));
    slice(all, 0, {done, done + samples}).copy_from(part.detach());
    done += samples;
  }
  return all;
}

Tensor Trainer::predict(const Tensor& inputs, const PredictOptions& options) const {
  return predict(data::from_tensors(inputs), options);
}

}  // namespace tare::nn
