// The loops over epochs and batches.
#include <tare/nn/trainer.h>
#include <tare/ops/view.h>
#include <cmath>
#include <mutex>

#include "inference/batches.h"
#include "runtime/fail.h"
#include "runtime/log.h"
#include "training/progress.h"
#include "training/steps.h"

namespace tare::nn {
namespace {

using Kind = Steps::Kind;

/// Until the result goes out of scope, the steps keep their arenas.
auto lend_arenas(const Steps& steps) {
  const auto release = [](const Steps* borrower) { borrower->release_arenas(); };
  return std::unique_ptr<const Steps, decltype(release)>(&steps);
}

}  // namespace

struct Trainer::State {
  State(const Layer& model, Objective objective, const TrainerOptions& options)
      : steps(model, std::move(objective), options) {}

  Steps steps;
  History history;
  std::recursive_mutex scoring;  // Held by the calls that share the steps' running totals.
};

Trainer::Trainer(const Layer& model, const Optimizer& optimizer, const Loss& loss,
                 const TrainerOptions& options)
    : Trainer(model, optimizer, std::vector<OutputLoss>{{"", loss}}, options) {}

Trainer::Trainer(const Layer& model, const Optimizer& optimizer, const std::vector<OutputLoss>& losses,
                 const TrainerOptions& options)
    : state_(std::make_shared<State>(model, Objective::of(model, optimizer, losses, options.metrics),
                                     options)) {}

Trainer::Trainer(const Layer& model, const CustomSteps& steps, const TrainerOptions& options)
    : state_(std::make_shared<State>(model, Objective::of(steps), options)) {
  if (!options.metrics.empty())
    fail<ValueError>("Trainer: custom steps report their own scores, so they take no metrics");
}

History Trainer::fit(const data::Dataset& data, const FitOptions& options) const {
  if (options.epochs < 0 || options.max_steps.value_or(0) < 0)
    fail<ValueError>("fit: epochs and max_steps must not be negative");
  if (options.validation_split != 0 || !options.sample_weight.empty())
    fail<ValueError>(
        "fit: validation_split and sample_weight are for tensors; a data set has weights of its own, and "
        "takes validation_data");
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
    steps.reset_scores(Kind::train);
    for (const data::Batch& batch : batches) {
      steps.run(Kind::train, batch);
      progress.step(batch.inputs.samples(), [&] { return steps.scores(Kind::train); });
      if (--left == 0) break;
    }
    Scores scores = steps.scores(Kind::train);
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

History Trainer::fit(const Fields& inputs, const Fields& targets, const FitOptions& options) const {
  const std::int64_t samples = data::from_tensors(inputs, targets, options.sample_weight).samples();
  const auto part = [&](const Slice& range) {
    const auto cut = [&](const Tensor& x) { return slice(x, 0, range); };
    return data::from_tensors(inputs.map(cut), targets.map(cut), options.sample_weight.map(cut));
  };
  FitOptions rest = options;
  rest.sample_weight = {};
  std::int64_t kept = samples;
  if (const double split = std::exchange(rest.validation_split, 0); split != 0) {
    if (options.validation_data) fail<ValueError>("fit: got both a validation_split and validation_data");
    if (split > 0 && split < 1) kept -= std::llround(split * static_cast<double>(samples));
    if (kept == 0 || kept == samples) {
      fail<ValueError>(
          "fit: got a validation_split of {} for {} samples, expected a fraction that leaves some on each "
          "side",
          split, samples);
    }
    rest.validation_data = part({.start = kept});
    write_log(LogLevel::info, text("Training on {} samples, validating on {}", with_commas(kept),
                                   with_commas(samples - kept)));
  }
  const data::Dataset data = part({.stop = kept});
  return fit(options.shuffle ? data.shuffle() : data, rest);
}

Scores Trainer::train_on_batch(const data::Batch& batch) const {
  const std::lock_guard lock(state_->scoring);
  state_->steps.reset_scores(Kind::train);
  state_->steps.run(Kind::train, batch);
  return state_->steps.scores(Kind::train);
}

Scores Trainer::evaluate(const data::Dataset& data, const EvaluateOptions& options) const {
  const data::Dataset batches = in_batches("evaluate", data, options.batch_size);
  const std::lock_guard lock(state_->scoring);
  const auto loan = lend_arenas(state_->steps);
  state_->steps.reset_scores(Kind::test);
  for (const data::Batch& batch : batches) state_->steps.run(Kind::test, batch);
  return state_->steps.scores(Kind::test);
}

Scores Trainer::evaluate(const Fields& inputs, const Fields& targets, const EvaluateOptions& options) const {
  return evaluate(data::from_tensors(inputs, targets), options);
}

std::vector<RecordingInfo> Trainer::recordings() const { return state_->steps.recordings(); }

Fields Trainer::predict(const data::Dataset& data, const PredictOptions& options) const {
  const auto loan = lend_arenas(state_->steps);
  return outputs_for(in_batches("predict", data, options.batch_size),
                     [&](const Fields& inputs) { return state_->steps.predict(inputs); });
}

Fields Trainer::predict(const Fields& inputs, const PredictOptions& options) const {
  return predict(data::from_tensors(inputs), options);
}

Tensor Trainer::predict(const Tensor& inputs, const PredictOptions& options) const {
  return predict(Fields(inputs), options);
}

}  // namespace tare::nn
