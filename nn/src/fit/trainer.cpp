// Trainer's public functions, except for planning.
#include <tare/nn/trainer.h>
#include <tare/ops/view.h>

#include <cmath>

#include "base/fail.h"
#include "checkpoints/trainer.h"
#include "fit/fit_call.h"
#include "fit/validation_split.h"
#include "inference/batches.h"
#include "model/state.h"
#include "pipeline/stage.h"
#include "random/keys.h"
#include "tensor/impl.h"

namespace tare::nn {
namespace {

bool show_the_same(const Fields& a, const Fields& b) {
  return std::ranges::equal(a, b, [](const Fields::Field& first, const Fields::Field& second) {
    const TensorImpl &x = TensorImpl::of(first.tensor), &y = TensorImpl::of(second.tensor);
    return first.name == second.name && x.storage == y.storage && x.spec.offset == y.spec.offset &&
           x.spec.shape == y.spec.shape && x.spec.strides == y.spec.strides;
  });
}

/// Counts the writes to non-contiguous GPU tensors. A data set copies those, so it would not see later
/// changes.
std::uint64_t writes_to_copied(const data::Batch& tensors) {
  std::uint64_t writes = 0;
  for (const Fields* part : {&tensors.inputs, &tensors.targets, &tensors.weights}) {
    for (const auto& [name, x] : *part)
      writes += x.is_contiguous() || x.device().is_cpu() ? 0 : TensorImpl::of(x).storage->version.load();
  }
  return writes;
}

void require_stateless(const Module& model, std::string_view remedy) {
  for_each_module(ModuleState::of(model), [&](const std::string& name, const ModuleState& module) {
    if (module.carried_state != nullptr)
      fail<ValueError>("fit: the layer '{}' is stateful, so each batch must continue the previous one; {}",
                       name, remedy);
  });
}

/// Looks only through stages that keep each sample whole, because shuffling long series before they are cut
/// into windows keeps each series in order.
bool shuffles_samples(const data::Dataset& data) {
  const data::Stage& stage = data::Stage::of(data);
  return stage.shuffles ||
         (stage.handling != data::Handling::reads && std::ranges::any_of(stage.sources, shuffles_samples));
}

/// A long seed is stored as text, because a double would round it.
Hyperparameter as_setting(std::uint64_t seed) {
  return seed < std::uint64_t{1} << 53U ? Hyperparameter(seed) : std::to_string(seed);
}

}  // namespace

TrainerState::TrainerState(const Layer& model, const Objective& objective, const TrainerOptions& options)
    : model(model),
      optimizers(objective.optimizers),
      steps(std::make_shared<Steps>(model, objective, options)),
      strategy(options.strategy),
      prefetches(options.prefetch),
      precision(options.precision),
      settings{{"seed", as_setting(take_process_draws(0).seed)}, {"loss_function", objective.description}},
      loss(objective.description + objective.loss_settings),
      may_classify(objective.may_classify) {
  if (options.seed) settings.emplace("trainer_seed", as_setting(*options.seed));
  if (precision != PrecisionPolicy::automatic) settings.emplace("precision", to_string(precision));
}

void TrainerState::require_no_fit(std::string_view call) const {
  if (is_fitting)
    fail<ValueError>("{}: a callback cannot call this while the same Trainer is in fit()", call);
}

std::optional<Scores> test(Steps& steps, const data::Dataset& batches, const std::function<bool()>& goes_on,
                           StallWatch& stalls) {
  steps.reset_scores(StepKind::test);
  bool has_samples = false;
  for (auto next = batches.begin(); const data::Batch* batch = stalls.read(next); ++next) {
    if (!goes_on()) return std::nullopt;
    steps.run(StepKind::test, *batch);
    has_samples = true;
  }
  if (!has_samples) fail<ValueError>("evaluate: the data has no samples");
  return steps.scores(StepKind::test);
}

Trainer::Trainer(const Layer& model, const Optimizer& optimizer, const Loss& loss,
                 const TrainerOptions& options)
    : Trainer(model, optimizer, std::vector<OutputLoss>{{"", loss}}, options) {}

Trainer::Trainer(const Layer& model, const Optimizer& optimizer, const std::vector<OutputLoss>& losses,
                 const TrainerOptions& options)
    : state_(std::make_shared<TrainerState>(model, Objective::of(model, optimizer, losses, options.metrics),
                                            options)) {}

Trainer::Trainer(const Layer& model, const CustomSteps& steps, const TrainerOptions& options)
    : state_(std::make_shared<TrainerState>(model, Objective::of(steps), options)) {
  if (!options.metrics.empty())
    fail<ValueError>(
        "Trainer: custom steps report their own scores, so the options must have no metrics; return the "
        "scores from the steps instead");
}

History Trainer::fit(const data::Dataset& data, const FitOptions& options) const {
  const std::lock_guard lock(state_->scoring);
  state_->require_no_fit("fit");
  if (shuffles_samples(data)) require_stateless(*state_->model, "remove shuffle() from the data set");
  return state_->on_all_ranks("fit()", [&] {
    widen_trainable(*state_->model);  // Otherwise the plan would count both copies.
    FitCall(*state_, data, options).run();
    return state_->history;
  });
}

History Trainer::fit(const Fields& inputs, const Fields& targets, const FitOptions& options) const {
  const std::int64_t samples = data::from_tensors(inputs, targets, options.sample_weight).samples();
  if (options.shuffle) require_stateless(*state_->model, "set shuffle to false");
  const auto part = [&](const Slice& range) {
    const auto cut = [&](const Tensor& x) { return slice(x, 0, range); };
    return data::from_tensors(inputs.map(cut), targets.map(cut), options.sample_weight.map(cut));
  };
  FitOptions rest = options;
  rest.sample_weight = {};
  std::int64_t kept = samples;
  std::optional<data::Splits> drawn;
  if (const double split = std::exchange(rest.validation_split, 0); split != 0) {
    if (options.validation_data)
      fail<ValueError>("fit: got both a validation_split and validation_data, expected only one of them");
    if (split > 0 && split < 1) kept -= std::llround(split * static_cast<double>(samples));
    if (kept == 0 || kept == samples) {
      fail<ValueError>(
          "fit: got a validation_split of {} for {} samples, expected a fraction that leaves at least one "
          "sample for training and one for validation",
          split, samples);
    }
    rest.validation_seed.reset();
    if (options.validation_seed) drawn = part({}).split(split, {options.validation_seed});
    if (!drawn && state_->may_classify) require_fair_tail(targets, kept);
    rest.validation_data = drawn ? drawn->test : part({.start = kept});
  } else if (options.validation_seed) {
    fail<ValueError>("fit: got a validation_seed, but no validation_split");
  }
  // Reuse the data set if the tensors are the same, so that a retry after a failure continues in the same
  // order.
  const std::lock_guard lock(state_->scoring);
  state_->require_no_fit("fit");
  std::optional<TensorsAsData>& made = state_->from_tensors;
  const data::Batch given{inputs, targets, options.sample_weight};
  const auto is_given = [&](const data::Batch& old) {
    return show_the_same(old.inputs, inputs) && show_the_same(old.targets, targets) &&
           show_the_same(old.weights, given.weights);
  };
  if (!made || made->kept != kept || made->is_shuffled != options.shuffle ||
      made->validation_seed != options.validation_seed || !is_given(made->tensors) ||
      made->writes != writes_to_copied(given)) {
    const data::Dataset data = drawn ? drawn->train : part({.stop = kept});
    made = {given,           writes_to_copied(given), kept,
            options.shuffle, options.validation_seed, options.shuffle ? data.shuffle() : data};
  }
  return fit(data::Dataset(made->data), rest);
}

Scores Trainer::train_on_batch(const data::Batch& batch) const {
  const std::lock_guard lock(state_->scoring);
  state_->require_no_fit("train_on_batch");
  Steps& steps = *state_->steps;
  return state_->on_all_ranks("train_on_batch()", [&] {
    const data::Batch own = steps.ranks().are_several() ? data::share_of(batch, steps.ranks()) : batch;
    try {
      steps.reset_scores(StepKind::train);
      steps.run(StepKind::train, own);
      return steps.scores(StepKind::train);
    } catch (const NonFiniteError& error) {
      throw steps.diagnose(own, error);
    }
  });
}

Scores Trainer::evaluate(const data::Dataset& data, const EvaluateOptions& options) const {
  const data::Dataset batches = in_batches("evaluate", data, options.batch_size);
  if (data::Stage::of(batches).extent.is_endless)
    fail<ValueError>("evaluate: the data set is endless; limit it with take()");
  const std::lock_guard lock(state_->scoring);
  data::require_same_ids("evaluate", "the training data", state_->categories, "this data",
                         data::categories_of(data));
  const auto loan = lend_arenas(*state_->steps);
  StallWatch unwatched;
  return state_->on_all_ranks("evaluate()", [&] {
    return test(*state_->steps, state_->fed(batches), [] { return true; }, unwatched).value();
  });
}

Scores Trainer::evaluate(const Fields& inputs, const Fields& targets, const EvaluateOptions& options) const {
  return evaluate(data::from_tensors(inputs, targets), options);
}

void Trainer::save_checkpoint(const std::string& path) const {
  const std::lock_guard lock(state_->scoring);
  save_trainer(*state_, path);
}

void Trainer::load_checkpoint(const std::string& path) const {
  const std::lock_guard lock(state_->scoring);
  state_->require_no_fit("load_checkpoint");
  load_trainer(*state_, path);
}

void Trainer::release() const {
  const std::lock_guard lock(state_->scoring);
  state_->steps->release();
}

LossScale Trainer::loss_scale() const {
  const std::lock_guard lock(state_->scoring);
  return state_->steps->loss_scale().value_or(LossScale());
}

std::vector<RecordingInfo> Trainer::recordings() const {
  return state_->steps->runner().programs().describe();
}

Fields Trainer::predict(const data::Dataset& data, const PredictOptions& options) const {
  data::Categories of_inputs = data::categories_of(data);
  std::erase_if(of_inputs, [](const auto& entry) { return entry.second.is_target; });
  if (!of_inputs.empty()) {  // Otherwise predict() need not wait for the lock.
    const std::lock_guard lock(state_->scoring);
    data::require_same_ids("predict", "the training data", state_->categories, "this data", of_inputs);
  }
  const auto loan = lend_arenas(*state_->steps);
  return state_->on_all_ranks("predict()", [&] {
    return outputs_for(state_->fed(in_batches("predict", data, options.batch_size)),
                       [&](const Fields& inputs) { return state_->steps->predict(inputs); });
  });
}

Fields Trainer::predict(const Fields& inputs, const PredictOptions& options) const {
  return predict(data::from_tensors(inputs), options);
}

Tensor Trainer::predict(const Tensor& inputs, const PredictOptions& options) const {
  return predict(Fields(inputs), options);
}

}  // namespace tare::nn
