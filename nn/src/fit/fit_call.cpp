#include "fit/fit_call.h"

#include <cmath>
#include <filesystem>
#include <span>

#include "base/fail.h"
#include "base/log.h"
#include "base/thread_state.h"
#include "checkpoints/trainer.h"
#include "inference/batches.h"
#include "model/state.h"
#include "optimizers/optimizer_state.h"
#include "pipeline/fingerprint.h"
#include "tensor/impl.h"

namespace tare::nn {
namespace {

void check(const FitOptions& options) {
  if (options.epochs < 0 || options.max_steps.value_or(0) < 0)
    fail<ValueError>("fit: epochs and max_steps must not be negative");
  if (options.validation_split != 0 || options.validation_seed || !options.sample_weight.empty())
    fail<ValueError>(
        "fit: validation_split and sample_weight are for tensors, but got a data set; put the weights in the "
        "data set's batches, and pass validation_data");
  data::require_at_least("fit", "steps_per_epoch", options.steps_per_epoch.value_or(1), 1);
  data::require_at_least("fit", "validation_steps", options.validation_steps.value_or(1), 1);
  if (options.validation_steps && !options.validation_data)
    fail<ValueError>("fit: got validation_steps, but nothing to validate on; pass validation_data too");
  if (options.time_limit && !(options.time_limit->count() >= 0))
    fail<ValueError>("fit: got a time_limit of {} s, expected at least 0", options.time_limit->count());
  check(options.checkpoints);
}

void require_progress(const std::optional<LossScale>& state, std::int64_t step) {
  if (!state || state->scale > LossScaler::least) return;
  throw NonFiniteError(
      text("{} steps have made no update, because their gradients were not finite even at the smallest loss "
           "scale. Look for sqrt, log, pow or a division at 0, or use mixed_bfloat16.",
           with_commas(state->skipped_steps)),
      step);
}

/// Throws if the last `epochs` validation losses are all non-finite, which would mislead early stopping and
/// the choice of the best model. Within a call, two such epochs are needed: a diverged model fails in its
/// next training step anyway, with an error that names the layer.
void require_finite_validation(const History& history, std::size_t epochs, std::int64_t step) {
  const auto is_bad = [](const auto& entry) {
    return entry.first == "val_loss" && !std::isfinite(entry.second);
  };
  const auto has_bad = [&](const Scores& epoch) { return std::ranges::any_of(epoch.entries, is_bad); };
  if (history.epochs.size() < epochs || !std::ranges::all_of(std::span(history.epochs).last(epochs), has_bad))
    return;
  throw NonFiniteError(
      text("the validation loss after step {} is not finite. Look for NaN or infinity in the validation "
           "data, or try a lower learning rate.",
           with_commas(step)),
      step);
}

/// A second Trainer with another rate or other frozen layers is the next phase of training, not a restart.
void require_no_new_phase(const Module& model, const std::string& folder, const CallIdentity& call) {
  const auto& runs = ModuleState::of(model).finished_runs;
  const auto run = runs.find(folder);
  if (run == runs.end() || run->second == std::pair(call.learning_rates, frozen_parts(model))) return;
  fail<ValueError>(
      "{} holds the finished run of another Trainer of this model; give each Trainer a folder of its own",
      folder);
}

/// Returns a count that grows with every write to a weight.
std::uint64_t writes_to(const Module& model) {
  std::uint64_t writes = 0;
  for (const auto& [name, parameter] : ModuleState::of(model).all_parameters()) {
    if (const Tensor value = existing_value(parameter); value.defined())
      writes += TensorImpl::of(value).storage->version;
  }
  return writes;
}

/// A position in an epoch is a count of batches, so a resumable run must receive its batches in order.
data::Dataset resumable(const data::Dataset& batches) {
  bool may_overtake = false;
  data::Stage::of(batches).visit(
      [&](const data::Stage& stage) { may_overtake |= stage.workers && !stage.workers->ordered; });
  return may_overtake ? data::in_order(batches) : batches;
}

const data::Extent& extent_of(const data::Dataset& data) { return data::Stage::of(data).extent; }

}  // namespace

FitCall::FitCall(TrainerState& trainer, const data::Dataset& data, const FitOptions& options)
    : trainer_(trainer),
      options_(options),
      data_(data),
      batches_(in_batches("fit", data, options.batch_size)),
      validation_(validation_batches("fit", options.validation_data, options.batch_size)) {
  check(options);
  if (options.validation_steps) validation_ = validation_->take(*options.validation_steps);
  if (extent_of(batches_).is_endless && !options.steps_per_epoch && !options.max_steps && !options.time_limit)
    fail<ValueError>("fit: the data set is endless, so it needs steps_per_epoch, max_steps or a time_limit");
  if (validation_ && extent_of(*validation_).is_endless)
    fail<ValueError>("fit: the validation_data is endless, so it needs validation_steps");

  const data::Categories categories = data::categories_of(data);
  if (validation_)
    data::require_same_ids("fit", "the training data", categories, "the validation data",
                           data::categories_of(*validation_));
  trainer.categories = categories;

  if (!options.checkpoints.folder.empty()) {
    require_optimizers(trainer);
    folder_.emplace(options.checkpoints, ranks());
  }
  if (options.checkpoints.on_signal) signals_.emplace();
  // Several ranks can save only together.
  if (signals_ && !ranks().are_several()) {
    stalls_.start([this, device = this_thread.device, threads = this_thread.threads] {
      this_thread.device = device;
      this_thread.threads = threads;
      save_while_input_stalls();
    });
  }
  std::map<std::string, int> namesakes;
  for (const Callback& callback : options.callbacks)
    views_.emplace_back(new Fit(*this, text("{}#{}", callback.name, ++namesakes[callback.name])));
}

void FitCall::run() {
  const Scoped fitting(trainer_.is_fitting, true);
  Run fresh{{data_, validation_, options_.batch_size, options_.steps_per_epoch, options_.max_steps,
             options_.epochs},
            {}};
  if (folder_ && !catch_up_with_folder(fresh)) return;
  const Loaded loaded = trainer_.loaded;
  const std::optional<CallIdentity>& saved = trainer_.bookmark.identity;
  const bool has_new_rates =
      loaded == Loaded::from_the_folder && saved && saved->learning_rates != fresh.identity->learning_rates;
  begin(std::move(fresh));
  const auto loan = lend_arenas(*trainer_.steps);
  try {
    tell(&Callback::on_fit_begin);
    train();
    if (has_moved_ && !is_interrupted() && trainer_.steps->body().checks_finite())
      require_finite_validation(trainer_.history, 1, trainer_.steps->steps_done());
    // If a later call has begun, the new rate is meant for that one.
    if (has_new_rates && !has_moved_ && !is_interrupted() &&
        !std::filesystem::exists(folder_->end_of_call(use().calls.size()))) {
      fail<ValueError>(
          "{} holds a finished run with another learning rate; give each run a folder of its own, or ask for "
          "more epochs to continue at the new rate",
          options_.checkpoints.folder);
    }
    end();
  } catch (const std::exception& error) {
    trainer_.steps->note_failure();
    tell_of(error);
    if (loaded != Loaded::nothing && !has_moved_) {  // The next call may suit the checkpoint better.
      trainer_.loaded = loaded;
      trainer_.run.reset();
    }
    throw;
  }
  const History& history = trainer_.history;
  if (history.ending == Ending::interrupted) return;
  if (loaded == Loaded::from_the_folder && !has_moved_) {
    write_log(LogLevel::warning, text("fit() had nothing left to do after the checkpoint in {}; to start a "
                                      "new run or train with another Trainer, use a different folder",
                                      options_.checkpoints.folder));
  }
  trainer_.bookmark = Bookmark();
  trainer_.bookmark.data = trainer_.run->mark();
  if (folder_) {
    use().calls.push_back(
        {history.ending, std::ssize(history.epochs), trainer_.bookmark.data, trainer_.run->identity});
    if (history.ending == Ending::finished || history.ending == Ending::stopped)
      ModuleState::of(*trainer_.model).finished_runs[options_.checkpoints.folder] = {
          trainer_.run->identity->learning_rates, place().frozen_at_start};
  }
  trainer_.run.reset();
  trainer_.from_tensors.reset();
}

CallIdentity FitCall::identity() const {
  ModuleState& model = ModuleState::of(*trainer_.model);
  model.learn_type(*trainer_.model);
  CallIdentity identity{model.description(),
                        trainer_.loss,
                        data::fingerprint(data_),
                        {},
                        trainer_.loaded == Loaded::by_the_user ? trainer_.loaded_id : 0};
  for (const Optimizer& optimizer : trainer_.optimizers)
    identity.learning_rates.push_back(OptimizerState::of(optimizer).stated_rate());
  return identity;
}

bool FitCall::catch_up_with_folder(Run& fresh) {
  if (use().ends_with_latest) folder_->keep_latest_as_end_of(use().calls.size() - 1);
  use().ends_with_latest = false;
  folder_->thin_out_ends(use().calls.size());
  fresh.identity = identity();
  const auto is_spoiled = [](const Optimizer& optimizer) {
    return OptimizerState::of(optimizer).is_spoiled();
  };
  if (ranks().any("a look at the optimizer's state", std::ranges::any_of(trainer_.optimizers, is_spoiled)))
    use().is_current = false;
  if (const auto latest = use().is_current ? std::nullopt : folder_->latest()) {
    if (use().calls.empty() && trainer_.loaded != Loaded::by_the_user)
      require_no_new_phase(*trainer_.model, options_.checkpoints.folder, *fresh.identity);
    if (const auto ended = resume_trainer(trainer_, *folder_, *latest, use().calls.size(), *fresh.identity)) {
      write_log(LogLevel::info, text("This call of fit() had ended before {} was saved", *latest));
      fresh.return_to(ended->data);
      use().calls.push_back(*ended);
      return false;
    }
    if (trainer_.loaded == Loaded::from_the_folder) {
      write_log(LogLevel::info,
                text("Resuming from {}, after {} epochs and {} steps", *latest,
                     trainer_.history.epochs.size(), with_commas(trainer_.steps->steps_done())));
    }
  }
  use().is_current = true;
  return true;
}

void FitCall::end() {
  const Module& model = *trainer_.model;
  const std::uint64_t writes = writes_to(model);
  tell(&Callback::on_fit_end);
  if (!folder_ || trainer_.history.ending == Ending::interrupted) return;
  // A callback may have restored the best weights. Writes to a sharded table are not counted.
  const bool has_tables = std::ranges::any_of(
      model.parameters(), [](const auto& named) { return table_of(named.parameter) != nullptr; });
  const bool may_differ = writes_to(model) != writes || (has_tables && !views_.empty());
  if (ranks().any("the end of a call", may_differ)) {
    save_trainer(trainer_, ranks().gather("a checkpoint", folder_->end_of_call(use().calls.size()))[0]);
  } else {
    use().ends_with_latest = true;
  }
}

void FitCall::save_while_input_stalls() {
  try {
    trainer_.steps->note_failure();  // A GPU reports skipped steps only to the stalled thread.
    save();
    write_log(
        LogLevel::info,
        "Interrupted while waiting for input, and saved a checkpoint; a second signal ends the process");
  } catch (const std::exception& error) {
    write_log(LogLevel::error, text("could not save a checkpoint after the signal: {}", error.what()));
  }
}

void FitCall::begin(Run fresh) {
  const Loaded loaded = std::exchange(trainer_.loaded, Loaded::nothing);
  Bookmark& bookmark = trainer_.bookmark;
  fresh.place.first_epoch = std::ssize(trainer_.history.epochs);
  fresh.place.frozen_at_start = frozen_parts(*trainer_.model);
  is_saved_ = folder_ && loaded == Loaded::from_the_folder;
  if (is_saved_) fresh.place = bookmark.place;
  is_resumed_ = loaded != Loaded::nothing || (trainer_.run && fresh.take_over_from(*trainer_.run));
  trainer_.run.emplace(std::move(fresh));
  if (folder_) bookmark.earlier_calls = use().calls;
  if (loaded == Loaded::nothing) return;

  const bool is_same_data = trainer_.run->return_to(bookmark.data);
  place().epoch = is_same_data ? bookmark.place.epoch : std::nullopt;
  place().next = is_same_data ? bookmark.place.next : std::nullopt;
  if (!is_same_data && bookmark.place.epoch) {
    write_log(LogLevel::warning,
              "the checkpoint was saved with a different batch size or data order, so its unfinished epoch "
              "starts again from the beginning");
  }
}

std::optional<Ending> FitCall::cut() const {
  if (is_interrupted()) return Ending::interrupted;
  if (place().is_stopped) return Ending::stopped;
  if (place().steps >= options_.max_steps.value_or(INT64_MAX)) return Ending::finished;
  if (options_.time_limit && ranks().any("a look at the time", Clock::now() - start_ >= *options_.time_limit))
    return Ending::out_of_time;
  return std::nullopt;
}

void FitCall::train() {
  Steps& steps = *trainer_.steps;
  History& history = trainer_.history;
  history.ending = Ending::finished;
  if (validation_ && extent_of(batches_).samples && extent_of(*validation_).samples) {
    write_log(LogLevel::info, text("Training on {} samples, validating on {}",
                                   with_commas(batches_.samples()), with_commas(validation_->samples())));
  }
  // A stream may be read only once, so its steps are planned as they come.
  if (batches_.is_indexed())
    steps.runner().prepare([&] {
      return jobs_for(batches_, validation_ && validation_->is_indexed() ? validation_ : std::nullopt);
    });
  Feed feed(*trainer_.run, steps, trainer_.fed(folder_ ? resumable(batches_) : batches_), stalls_);
  const auto tests = validation_ ? std::optional(trainer_.fed(*validation_)) : std::nullopt;
  if (place().next_callback) end_epoch();
  try {
    while (std::ssize(history.epochs) - place().first_epoch < options_.epochs && !is_interrupted()) {
      if (const auto ending = cut(); ending && !(place().epoch && place().epoch->steps > 0)) {
        history.ending = *ending;
        break;
      }
      train_epoch(feed, tests);
    }
  } catch (const NonFiniteError& error) {
    if (!place().epoch || error.step() > 0) throw;
    steps.note_failure();
    feed.open_epoch();
    const data::Batch* culprit = feed.next_batch();
    if (culprit == nullptr) throw;
    throw steps.diagnose(*culprit, error);
  }
  if (place().is_stopped) history.ending = Ending::stopped;
  save();
  if (!is_interrupted()) return;
  SignalWatch::acknowledge();
  history.ending = Ending::interrupted;
  write_log(LogLevel::info, text("Interrupted after {} steps, and saved", with_commas(steps.steps_done())));
}

void FitCall::train_epoch(Feed& feed, const std::optional<data::Dataset>& validation) {
  Steps& steps = *trainer_.steps;
  History& history = trainer_.history;
  if (!place().epoch) {
    tell(&Callback::on_epoch_begin);
    if (place().is_stopped) return;
  }
  const data::Extent& extent = extent_of(batches_);
  const std::optional<std::int64_t> length = options_.steps_per_epoch;
  Progress progress(text("Epoch {}/{}", history.epochs.size() + 1,
                         place().first_epoch + std::min(options_.epochs, INT64_MAX - place().first_epoch)),
                    length ? length : extent.elements, length ? std::nullopt : extent.samples,
                    trainer_.strategy.devices());
  const bool is_left_open = !take_steps(feed, progress) && !place().is_stopped;
  Scores scores = steps.scores(StepKind::train);
  progress.stop_clock();
  require_progress(steps.loss_scale(), steps.steps_done());
  if (is_left_open) {  // See Note [Ending early].
    history.ending = cut().value();
    save();
  }
  if (is_interrupted()) return;

  if (validation) {
    const std::optional<Scores> tested = test(steps, *validation, [&] { return !is_interrupted(); }, stalls_);
    if (!tested) return;
    for (const auto& [name, value] : tested->entries) scores.entries.emplace_back("val_" + name, value);
  }
  history.timings.push_back(progress.finish(scores, steps.runner().peak()));
  history.epochs.push_back(std::move(scores));
  place().epoch.reset();
  is_saved_ = is_left_open;
  has_moved_ = true;
  place().next_callback = 0;
  end_epoch();
  if (steps.body().checks_finite()) require_finite_validation(history, 2, steps.steps_done());
}

void FitCall::end_epoch() {
  for (std::size_t& i = place().next_callback.value(); i < views_.size(); ++i) {
    if (const Callback::Hook& own = options_.callbacks[i].on_epoch_end) own(*views_[i]);
  }
  agree_on_stopping();
  place().next_callback.reset();
  if (folder_ && folder_->is_due_at_epoch(std::ssize(trainer_.history.epochs))) save();
}

bool FitCall::take_steps(Feed& feed, Progress& progress) {
  Steps& steps = *trainer_.steps;
  const Place::Epoch& epoch = feed.open_epoch();
  progress.resume(epoch.steps, epoch.samples);
  while (epoch.steps == 0 || !cut()) {
    const data::Batch* batch = progress.wait_for([&] { return feed.next_batch(); });
    if (batch == nullptr) return true;
    const std::int64_t samples = feed.step(*batch);
    is_saved_ = false;
    has_moved_ = true;
    if (folder_) require_optimizers(trainer_);
    progress.step(samples, [&] { return steps.scores(StepKind::train); });
    tell(&Callback::on_step_end);
    if (folder_ && folder_->is_due_at_step(epoch.steps_of_trainer)) save();
  }
  return false;
}

void FitCall::save() {
  if (!folder_ || is_saved_) return;
  folder_->add([&](const std::string& path) { save_trainer(trainer_, path); });
  is_saved_ = true;
}

void FitCall::tell(Callback::Hook Callback::* hook) {
  for (std::size_t i = 0; i < views_.size(); ++i) {
    if (const Callback::Hook& own = options_.callbacks[i].*hook) own(*views_[i]);
  }
  agree_on_stopping();
}

void FitCall::tell_of(const std::exception& error) {
  for (std::size_t i = 0; i < views_.size(); ++i) {
    try {
      if (const auto& own = options_.callbacks[i].on_failure) own(*views_[i], error);
    } catch (const std::exception& second) {
      write_log(LogLevel::warning, text("a callback failed too: {}", second.what()));
    }
  }
}

}  // namespace tare::nn
