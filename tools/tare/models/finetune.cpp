// `tare finetune`, which trains a language model or a text classifier.
#include <tare/core/runtime.h>
#include <tare/models/causal_lm.h>

#include <filesystem>
#include <iostream>

#include "base/fail.h"
#include "cli/json_line.h"
#include "files/files.h"
#include "tare/models/finetuning.h"

namespace tare::tool {
namespace {

/// Times each step. The latest loss is kept in the fit's notes, which checkpoints save, so that resuming a
/// finished run can still report it.
struct StepLog {
  nn::Callback callback() {
    const auto start_step = [this](nn::Fit& fit) {
      fit.recent_scores();
      start = std::chrono::steady_clock::now();
    };
    const auto end_step = [this](nn::Fit& fit) {
      fit.notes().numbers["loss"] = fit.recent_scores()["loss"];
      const auto now = std::chrono::steady_clock::now();
      milliseconds.push_back(
          std::chrono::duration<double, std::milli>(now - std::exchange(start, now)).count());
    };
    const auto end_fit = [this](nn::Fit& fit) {
      steps = fit.steps();
      if (fit.notes().numbers.contains("loss")) loss = fit.notes().numbers["loss"];
    };
    return {"StepLog", start_step, start_step, end_step, {}, end_fit};
  }

  /// Returns the median step time. The first step is excluded, because it includes compilation.
  double median_ms() const {
    std::vector<double> times(milliseconds.begin() + (milliseconds.size() > 1 ? 1 : 0), milliseconds.end());
    std::ranges::sort(times);
    return times.empty() ? 0 : (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
  }

  std::chrono::steady_clock::time_point start;
  std::vector<double> milliseconds;
  std::int64_t steps = 0;
  double loss = NAN;
};

struct Task {
  nn::Layer layer;
  models::Model model;
  Batches batches;
  std::optional<data::Dataset> validation;
  std::int64_t usual_epochs;
  std::vector<nn::OutputMetric> metrics = {};
};

Task task_for(const std::string& name, const Finetuning& options) {
  const TrainingFile& file = options.file;
  const auto held_out = [&](const auto& batches_of) -> std::optional<data::Dataset> {
    TrainingFile other = file;
    other.path = options.validation;
    return other.path.empty() ? std::nullopt : std::optional(batches_of(other).all);
  };
  if (models::is_causal_lm(models::Repository(name))) {
    const auto loaded = models::causal_lm(name, {options.dropout, options.quantize});
    const auto batches_of = [&](const TrainingFile& own) {
      return language_batches(own, loaded.model, loaded.tokenizer);
    };
    return {loaded.model, loaded.model, batches_of(file), held_out(batches_of), 1};
  }
  const LabelledTexts rows = read_labelled_texts(file.path, file.reading, file.columns, true);
  const auto loaded = models::classifier(name, {rows.classes, options.dropout, options.quantize});
  const auto batches_of = [&](const TrainingFile& own) {
    const LabelledTexts others = read_labelled_texts(own.path, own.reading, own.columns, false);
    for (const std::string& label : others.classes) {
      if (std::ranges::count(rows.classes, label) == 0)
        fail<ValueError>("{}: the label '{}' does not occur in the training file {}", own.path, label,
                         file.path);
    }
    return labelled_batches(own, others, loaded.model, loaded.tokenizer);
  };
  return {loaded.model,
          loaded.model,
          labelled_batches(file, rows, loaded.model, loaded.tokenizer),
          held_out(batches_of),
          3,
          {nn::accuracy}};
}

int train(const Task& task, const Finetuning& options, bool json) {
  const nn::Trainer trainer = options.trainer_for(task.layer, task.model, task.metrics);
  // Plan from a callback, so that the weights are already widened and any checkpoint is loaded, as they are
  // when fit() makes its own plan.
  nn::Plan plan;
  const nn::Callback planning{"Planning",
                              [&](nn::Fit& /*fit*/) { plan = trainer.plan(task.batches.largest); }};
  const std::int64_t each_epoch = task.batches.all.size();
  StepLog log;
  const nn::History history = trainer.fit(
      task.batches.all,
      {.epochs =
           options.epochs.value_or(options.steps ? (*options.steps - 1) / each_epoch + 1 : task.usual_epochs),
       .max_steps = options.steps,
       .callbacks = {planning, log.callback()},
       .checkpoints = {.folder = options.checkpoint,
                       .every_epochs = INT32_MAX,
                       .every = options.checkpoint.empty() ? std::nullopt
                                                           : std::optional(std::chrono::duration<double>(60)),
                       .keep = 1,
                       .on_signal = !options.checkpoint.empty()}});
  if (history.ending == nn::Ending::interrupted)
    fail<Error>("interrupted; run the same command again to resume from the checkpoint in {}",
                options.checkpoint);
  // A short batch occurs only at the end of an epoch, so its memory counts only if the run got that far.
  const Bytes predicted =
      log.steps >= each_epoch ? plan.predicted_bytes : plan.devices.at(0).training.peak_bytes;
  const Bytes peak = memory::stats().peak;
  if (!options.output.empty()) models::save(task.model, options.output);
  const nn::Scores held_out = task.validation ? trainer.evaluate(*task.validation) : nn::Scores();

  if (json) {
    cli::JsonObject fields{{"train_loss", log.loss},
                           {"steps", log.steps},
                           {"median_ms", log.median_ms()},
                           {"peak_bytes", static_cast<std::int64_t>(peak.count())},
                           {"predicted_bytes", static_cast<std::int64_t>(predicted.count())}};
    for (const auto& [name, value] : held_out.entries) fields.push_back({"val_" + name, value});
    cli::print_json(fields);
  } else {
    std::cout << text(
        "{} steps of {:.0f} ms each, with a peak memory use of {}. The last step's loss was {:.4f}.\n",
        log.steps, log.median_ms(), peak, log.loss);
    for (const auto& [name, value] : held_out.entries)
      std::cout << text("The {} on {} is {:.4f}.\n", name, options.validation, value);
    if (!options.output.empty()) std::cout << text("Saved in {}\n", options.output);
  }
  return 0;
}

}  // namespace

int finetune(int argc, char** argv) {
  ModelCommand command(
      "finetune", "Fine-tunes a published model with AdamW.",
      "for a language model, text or JSON Lines of chats; for an encoder, a CSV of texts and labels");
  Finetuning options(command);
  TrainingFile& file = options.file;
  return command.run(argc, argv, [&] {
    file.path = command.file();
    // Check the paths now, so that a mistake is not discovered after training.
    const data::Files files(file.path);
    for (const std::string& path : files.paths()) {
      if (!std::filesystem::is_regular_file(path))
        fail<FileError>(
            "{}: the training data is read more than once, so it must be a regular file, not a pipe or "
            "folder",
            path);
    }
    if (!options.output.empty()) models::prepare_folder(options.output);
    if (!options.offload.empty()) {
      make_folder(options.offload);
      const ScratchFile trial(options.offload);
    }
    file.chat_format = read_chat_format(options.format_file);
    if (options.output.empty())
      write_log(LogLevel::warning, "there is no --output, so the model will not be saved");
    set_seed(options.seed.value_or(0));
    try {
      return train(task_for(command.model(), options), options, command.json);
    } catch (const OutOfMemory& error) {
      if (error.shortage().smallest_limit) fail<Error>("{}", in_terms_of_flags(error.what()));
      // Memory ran out while loading the weights, so plan from the config to get advice.
      const nn::Plan least = plan_from_config(command.model(), options, {});
      if (least.fits) throw;
      fail<Error>("out of memory while loading the model\n{}", in_terms_of_flags(to_string(least)));
    }
  });
}

}  // namespace tare::tool
