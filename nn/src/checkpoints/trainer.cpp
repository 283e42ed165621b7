#include "checkpoints/trainer.h"

#include <tare/core/profiler.h>

#include <filesystem>

#include "base/fail.h"
#include "base/log.h"
#include "checkpoints/file.h"
#include "logs/csv.h"
#include "model/state.h"
#include "pipeline/fingerprint.h"
#include "text/printable.h"

namespace tare::nn {
namespace {

using Integers = std::vector<std::int64_t>;

void put_history(const StateDict& dict, const History& history) {
  const std::vector<std::string> names = score_names(history.epochs);
  for (std::size_t i = 0; i < names.size(); ++i) dict.put(text("name.{}", i), names[i]);
  Integers keys, counts;
  std::vector<double> values, seconds;
  for (std::int64_t epoch = 0; epoch < std::ssize(history.epochs); ++epoch) {
    for (const auto& [name, value] : history.epochs[epoch].entries) {
      keys.insert(keys.end(), {epoch, std::ranges::find(names, name) - names.begin()});
      values.push_back(value);
    }
    const Timing& timing = history.timings[epoch];
    seconds.insert(seconds.end(), {timing.seconds, timing.input_seconds});
    counts.insert(counts.end(),
                  {timing.steps, timing.samples, static_cast<std::int64_t>(timing.peak.count())});
  }
  dict.put("keys", keys);
  dict.put("values", values);
  dict.put("seconds", seconds);
  dict.put("counts", counts);
}

History history_from(const StateDict& dict) {
  History history;
  const Integers keys = dict.integers("keys", 2, 0), counts = dict.integers("counts", 3, 0);
  const std::vector<double> values = dict.numbers("values", 1, std::ssize(keys) / 2);
  const std::vector<double> seconds = dict.numbers("seconds", 2, std::ssize(counts) / 3);
  for (std::size_t i = 0; i < counts.size() / 3; ++i) {
    history.timings.push_back(
        {seconds[2 * i], seconds[2 * i + 1], counts[3 * i], counts[3 * i + 1], Bytes(counts[3 * i + 2])});
  }
  history.epochs.resize(history.timings.size());
  for (std::size_t i = 0; i < keys.size() / 2; ++i) {
    if (keys[2 * i] < 0 || keys[2 * i] >= std::ssize(history.epochs)) dict.refuse("keys");
    history.epochs[keys[2 * i]].entries.emplace_back(dict.words(text("name.{}", keys[2 * i + 1])), values[i]);
  }
  return history;
}

void put_positions(const StateDict& dict, const std::string& name,
                   const std::vector<data::Position>& positions) {
  Integers pairs;
  for (const auto& [epoch, element] : positions)
    pairs.insert(pairs.end(), {static_cast<std::int64_t>(epoch), element});
  dict.put(name, pairs);
}

/// Reads integers that must not be negative.
Integers counts_from(const StateDict& dict, const std::string& name, std::int64_t group,
                     std::int64_t least = 1) {
  Integers counts = dict.integers(name, group, least);
  if (std::ranges::any_of(counts, [](std::int64_t count) { return count < 0; })) dict.refuse(name);
  return counts;
}

std::vector<data::Position> positions_from(const StateDict& dict, const std::string& name,
                                           std::int64_t least) {
  const Integers pairs = counts_from(dict, name, 2, least);
  std::vector<data::Position> positions;
  for (std::size_t i = 0; i < pairs.size(); i += 2)
    positions.push_back({static_cast<std::uint64_t>(pairs[i]), pairs[i + 1]});
  return positions;
}

void put_mark(const StateDict& dict, const DataMark& mark) {
  dict.put("extent", mark.extent);
  dict.put("training_stages", mark.training);
  dict.put("validation_stages", mark.validation);
}

DataMark mark_from(const StateDict& dict) {
  return {dict.integers("extent", 3, 0), dict.integers("training_stages", 2, 0),
          dict.integers("validation_stages", 2, 0)};
}

void put_identity(const StateDict& dict, const std::optional<CallIdentity>& identity) {
  if (!identity) return;
  dict.put("model", identity->model);
  dict.put("loss", identity->loss);
  dict.put("fingerprint", identity->data);
  dict.put("learning_rates", identity->learning_rates);
  dict.put("loaded_checkpoint", Integers{identity->loaded_checkpoint});
}

std::optional<CallIdentity> identity_from(const StateDict& dict) {
  if (!dict.has("model")) return std::nullopt;
  return CallIdentity{dict.words("model"), dict.words("loss"), dict.numbers("fingerprint", 3, 0),
                      dict.numbers("learning_rates", 1, 0), dict.integers("loaded_checkpoint", 1)[0]};
}

void put_bookmark(const StateDict& dict, const Bookmark& bookmark) {
  for (std::size_t i = 0; const auto& [ending, epochs, data, identity] : bookmark.earlier_calls) {
    const StateDict own = dict.within(text("earlier.{}", i++));
    own.put("end", Integers{static_cast<std::int64_t>(ending), epochs});
    put_mark(own, data);
    put_identity(own, identity);
  }
  const Place& place = bookmark.place;
  dict.put("call", Integers{place.first_epoch, place.steps, place.is_stopped ? 1 : 0});
  dict.put("frozen_at_start", place.frozen_at_start);
  if (place.next) put_positions(dict, "next", {*place.next});
  if (const auto& epoch = place.epoch) {
    dict.put("epoch", Integers{epoch->steps, epoch->samples, epoch->steps_of_trainer});
    put_positions(dict, "passes", epoch->passes);
  }
  put_mark(dict, bookmark.data);
  put_identity(dict, bookmark.identity);
}

Bookmark bookmark_from(const StateDict& dict) {
  const Integers call = counts_from(dict, "call", 3);
  Bookmark bookmark{{}, {call[0], call[1], call[2] != 0}, mark_from(dict), identity_from(dict)};
  for (std::size_t i = 0; dict.has(text("earlier.{}.end", i)); ++i) {
    const StateDict own = dict.within(text("earlier.{}", i));
    const Integers end = counts_from(own, "end", 2);
    if (end[0] > static_cast<std::int64_t>(Ending::out_of_time)) own.refuse("end");
    bookmark.earlier_calls.push_back(
        {static_cast<Ending>(end[0]), end[1], mark_from(own), identity_from(own)});
  }
  bookmark.place.frozen_at_start = dict.integers("frozen_at_start", 1, 0);
  if (dict.has("next")) bookmark.place.next = positions_from(dict, "next", 1)[0];
  if (dict.has("epoch")) {
    const Integers epoch = counts_from(dict, "epoch", 3);
    bookmark.place.epoch = {epoch[0], epoch[1], epoch[2], positions_from(dict, "passes", 0)};
  }
  return bookmark;
}

void put_steps(const StateDict& dict, const Steps::Snapshot& steps) {
  dict.put("steps", Integers{steps.done});
  dict.put("seed", Integers{static_cast<std::int64_t>(steps.seed)});
  if (const auto& state = steps.loss_scale) {
    dict.put("loss_scale", std::vector{state->scale});
    dict.put("loss_scale_steps", Integers{state->steps_at_scale, state->skipped_steps});
  }
  for (std::size_t i = 0; i < steps.totals.size(); ++i) {
    const StateDict own = dict.within(text("score.{}", i));
    own.put("name", steps.totals[i].name);
    own.put("sums", steps.totals[i].sums);
    own.put("value", std::vector{steps.totals[i].value});
  }
}

Steps::Snapshot steps_from(const StateDict& dict) {
  Steps::Snapshot steps{static_cast<std::uint64_t>(dict.integers("seed", 1)[0]),
                        counts_from(dict, "steps", 1)[0]};
  if (dict.has("loss_scale")) {
    const double scale = dict.numbers("loss_scale", 1)[0];
    if (!(scale >= LossScaler::least && scale <= LossScaler::most)) dict.refuse("loss_scale");
    const Integers counts = counts_from(dict, "loss_scale_steps", 2);
    steps.loss_scale = {scale, counts[0], counts[1]};
  }
  for (std::size_t i = 0; dict.has(text("score.{}.name", i)); ++i) {
    const StateDict own = dict.within(text("score.{}", i));
    steps.totals.push_back({own.words("name"), own.numbers("sums", 1, 0), own.numbers("value", 1)[0]});
  }
  return steps;
}

/// A Trainer's checkpoint, read and verified.
struct TrainerCheckpoint {
  TrainerCheckpoint(TrainerState& trainer, const std::string& path)
      : file(path, *trainer.model, trainer.strategy.devices()[0]), dict(file.dict().within("trainer")) {
    if (dict.names().empty())
      fail<ValueError>("{} was not saved by a Trainer; nn::load_checkpoint() reads it", path);
    bookmark = bookmark_from(dict);
    history = history_from(dict.within("history"));
  }

  /// `call` is the call of fit() that is being resumed, or null if the user is loading the checkpoint.
  void restore(TrainerState& trainer, const CallIdentity* call) {
    const Integers frozen = dict.integers("frozen", 1, std::ssize(bookmark.place.frozen_at_start));
    Steps::Snapshot steps = steps_from(dict);
    std::map<std::string, Notes> notes;
    for (std::size_t i = 0; dict.has(text("callback.{}.key", i)); ++i) {
      const StateDict own = dict.within(text("callback.{}", i));
      // Many runs may start from one file, and each needs its own TensorBoard folder.
      if (const std::string key = own.words("key"); call != nullptr || !key.starts_with("TensorBoard#"))
        notes[key] = own.notes();
    }
    std::vector<bool> changed_rates;
    if (call != nullptr && bookmark.identity)
      std::ranges::transform(call->learning_rates, bookmark.identity->learning_rates,
                             std::back_inserter(changed_rates), std::not_equal_to());

    StepRunner& runner = trainer.steps->runner();
    const auto restore_with = [&](bool offloads) {
      if (offloads) runner.offload_state();
      file.restore(trainer.optimizers, changed_rates,
                   StateUsers{runner.holders(), runner.body().state_policy(offloads)});
    };
    try {
      runner.ranks().together([&] { restore_with(runner.starts_offloaded()); });
    } catch (const OutOfMemory&) {
      if (!runner.may_offload_state()) throw;
      restore_with(true);
    }
    // Restore what callbacks froze or unfroze, unless the program now starts with different frozen layers.
    if (call != nullptr && frozen_parts(*trainer.model) == bookmark.place.frozen_at_start)
      set_frozen_parts(*trainer.model, frozen);
    trainer.steps->restore(std::move(steps));
    trainer.history = std::move(history);
    trainer.notes = std::move(notes);
    trainer.bookmark = std::move(bookmark);
    trainer.loaded = call != nullptr ? Loaded::from_the_folder : Loaded::by_the_user;
    trainer.loaded_id = file.id();
    trainer.run.reset();
  }

  OpenCheckpoint file;
  StateDict dict;
  Bookmark bookmark;
  History history;
};

/// Describes how the two calls differ. Returns an empty string if `now` may resume from a checkpoint of
/// `then`.
std::string difference(const std::optional<CallIdentity>& then, const CallIdentity& now) {
  if (!then) return "";
  if (then->loss != now.loss)
    return text("the loss {}, not {}", data::printable(then->loss), data::printable(now.loss));
  if (then->model != now.model) return text("another model, {}", data::printable(then->model));
  return data::are_of_same_data(then->data, now.data) ? "" : "other data";
}

/// Skips a call of fit() that had already ended. The code after the call may save or evaluate the model, so
/// this restores the state with which the call ended. If that file is gone, the model gets the later weights,
/// and save() then leaves the first run's file as it is.
void pass_over(TrainerState& trainer, std::optional<TrainerCheckpoint>& latest, const EndedCall& call,
               const std::string& path, const CallIdentity& identity) {
  History history = latest->history;
  history.epochs.resize(std::min(call.epochs, std::ssize(history.epochs)));
  history.timings.resize(history.epochs.size());
  history.ending = call.ending;

  if (std::filesystem::exists(path)) {
    latest.emplace(trainer, path).restore(trainer, &identity);
  } else {
    latest->file.restore_weights();
    for (const NamedParameter& named : ModuleState::of(*trainer.model).all_parameters())
      ParameterState::of(named.parameter).is_from_later_call = true;
    write_log(LogLevel::warning,
              text("{} is missing, so the model has the weights of a later call of fit()", path));
  }
  trainer.history = std::move(history);
  trainer.loaded = Loaded::nothing;
}

/// Returns whether the Trainer has loaded a state from the middle of the checkpoint's call. This is for
/// checkpoints that do not record what their call started from.
bool is_within(const TrainerState& trainer, const TrainerCheckpoint& latest) {
  return std::ssize(trainer.history.epochs) > latest.bookmark.place.first_epoch;
}

std::optional<EndedCall> resume(TrainerState& trainer, const CheckpointFolder& folder,
                                const std::string& path, std::size_t call, CallIdentity& identity) {
  const auto budget = trainer.steps->runner().within_budget();
  std::optional<TrainerCheckpoint> latest(std::in_place, trainer, path);
  const std::vector<EndedCall> earlier = latest->bookmark.earlier_calls;
  if (call > earlier.size()) return std::nullopt;
  const std::optional<CallIdentity> then =
      call < earlier.size() ? earlier[call].identity : latest->bookmark.identity;
  const std::string other = difference(then, identity);

  // A checkpoint that the program loaded takes priority, unless the folder holds the run that continued from
  // it.
  if (const std::int64_t loaded = identity.loaded_checkpoint; loaded != 0) {
    const bool is_the_latest = loaded == latest->file.id() && other.empty();
    if (!is_the_latest && (then ? then->loaded_checkpoint != loaded : is_within(trainer, *latest)))
      return std::nullopt;
  }
  if (!other.empty())
    fail<ValueError>("{} is from training with {}. To continue from it anyway, call load_checkpoint() first.",
                     path, other);
  if (then) identity.loaded_checkpoint = then->loaded_checkpoint;

  if (call == earlier.size()) {
    latest->restore(trainer, &identity);
    return std::nullopt;
  }
  pass_over(trainer, latest, earlier[call], folder.end_of_call(call), identity);
  return earlier[call];
}

}  // namespace

void require_optimizers(const TrainerState& trainer) {
  if (trainer.optimizers.empty() || trainer.steps->body().has_unsaved_state())
    fail<ValueError>(
        "a checkpoint must hold everything that a step changes; list all optimizers in "
        "CustomSteps::optimizers, and register every module that the step writes to, such as a target "
        "network, in the Trainer's model");
}

void save_trainer(TrainerState& trainer, const std::string& path) {
  require_optimizers(trainer);
  const ProfileScope scope("checkpoint");
  const Steps::Snapshot steps = trainer.steps->snapshot();  // Throws any pending device error.
  const std::optional<Run>& run = trainer.run;
  write_checkpoint(path, *trainer.model, trainer.optimizers, [&](const StateDict& all) {
    const StateDict dict = all.within("trainer");
    put_steps(dict, steps);
    put_bookmark(dict, run ? Bookmark{trainer.bookmark.earlier_calls, run->place, run->mark(), run->identity}
                           : trainer.bookmark);
    dict.put("frozen", frozen_parts(*trainer.model));
    put_history(dict.within("history"), trainer.history);
    for (std::size_t i = 0; const auto& [key, notes] : trainer.notes) {
      const StateDict own = dict.within(text("callback.{}", i++));
      own.put("key", key);
      own.put(notes);
    }
  });
}

void load_trainer(TrainerState& trainer, const std::string& path) {
  require_optimizers(trainer);
  const auto budget = trainer.steps->runner().within_budget();
  TrainerCheckpoint(trainer, path).restore(trainer, nullptr);
}

std::optional<EndedCall> resume_trainer(TrainerState& trainer, const CheckpointFolder& folder,
                                        const std::string& path, std::size_t call, CallIdentity& identity) {
  try {
    return resume(trainer, folder, path, call, identity);
  } catch (const FileError& error) {
    fail<FileError>("{}\nNothing was loaded. Move that file away to resume from the one before it.",
                    error.what());
  } catch (const OutOfMemory& error) {
    throw OutOfMemory(error.shortage(), text("{} does not fit in memory; it may be from another model, or "
                                             "from one that was not quantized:\n{}",
                                             path, error.what()));
  } catch (const ValueError& error) {
    fail<ValueError>("{}\nTo start afresh, give the checkpoints another folder.", error.what());
  }
}

}  // namespace tare::nn
