#include <tare/core/runtime.h>
#include <tare/models/causal_lm.h>
#include <tare/nn/lora.h>
#include <tare/nn/trainer.h>

#include <filesystem>
#include <iostream>

#include "base/fail.h"
#include "cli/json_line.h"
#include "tare/models/commands.h"
#include "tare/models/training_data.h"

namespace tare::tool {
namespace {

struct Finetuning {
  std::optional<std::int64_t> lora, steps, epochs, seed;
  std::optional<double> learning_rate, dropout;
  PrecisionPolicy precision = PrecisionPolicy::automatic;
  std::string checkpoint, output;
  bool json = false;
};

/// Times each step. The last one's loss is a note, so that a run which resumes at its end still has it.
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

  /// Without the first step, which compiles.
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
  std::int64_t usual_epochs;
  std::vector<nn::OutputMetric> metrics = {};
};

Task task_for(const std::string& name, const TrainingFile& file, const Finetuning& options) {
  if (models::is_causal_lm(models::Repository(name))) {
    const auto [model, tokenizer] = models::causal_lm(name, {options.dropout});
    return {model, model, language_batches(file, model, tokenizer), 1};
  }
  const LabelledTexts rows = read_labelled_texts(file.path, file.reading, file.columns);
  const auto [model, tokenizer] = models::classifier(name, {rows.classes, options.dropout});
  return {model, model, labelled_batches(file, rows, model, tokenizer), 3, {nn::accuracy}};
}

/// A model that was loaded with an adapter goes on training that.
void choose_what_trains(const models::Model& model, std::optional<std::int64_t> rank) {
  const std::optional<nn::LoraOptions> own = nn::lora_of(model);
  if (own && rank && rank != own->rank)
    fail<ValueError>(
        "--lora is {}, but the model is an adapter of rank {}; leave --lora out to go on training it", *rank,
        own->rank);
  if (!own && rank) nn::add_lora(model, {.rank = *rank, .alpha = static_cast<double>(*rank)});
}

int train(const Task& task, const Finetuning& options) {
  choose_what_trains(task.model, options.lora);
  const double rate = options.learning_rate.value_or(nn::lora_of(task.model) ? 5e-4 : 1e-4);
  const nn::Trainer trainer(task.layer,
                            nn::AdamW({.learning_rate = rate, .epsilon = 1e-8, .weight_decay = 0.01}),
                            nn::CrossEntropy({.ignore_class = models::ignored_label}),
                            {.metrics = task.metrics, .precision = options.precision});
  const Bytes predicted = trainer.plan(task.batches.largest).predicted_bytes;
  const std::int64_t each_epoch = task.batches.all.size();
  StepLog log;
  const nn::History history = trainer.fit(
      task.batches.all,
      {.epochs =
           options.epochs.value_or(options.steps ? (*options.steps - 1) / each_epoch + 1 : task.usual_epochs),
       .max_steps = options.steps,
       .callbacks = {log.callback()},
       .checkpoints = {.folder = options.checkpoint,
                       .every_epochs = INT32_MAX,
                       .every = options.checkpoint.empty() ? std::nullopt
                                                           : std::optional(std::chrono::duration<double>(60)),
                       .keep = 1,
                       .on_signal = !options.checkpoint.empty()}});
  if (history.ending == nn::Ending::interrupted)
    fail<Error>("interrupted; the same command goes on from the checkpoint in {}", options.checkpoint);
  const Bytes peak = memory::stats().peak;
  if (!options.output.empty()) models::save(task.model, options.output);

  if (options.json) {
    cli::print_json({{"train_loss", log.loss},
                     {"steps", log.steps},
                     {"median_ms", log.median_ms()},
                     {"peak_bytes", static_cast<std::int64_t>(peak.count())},
                     {"predicted_bytes", static_cast<std::int64_t>(predicted.count())}});
  } else {
    std::cout << text("{} steps of {:.0f} ms in at most {}. The last one's loss was {:.4f}.\n", log.steps,
                      log.median_ms(), peak, log.loss);
    if (!options.output.empty()) std::cout << text("Saved in {}\n", options.output);
  }
  return 0;
}

}  // namespace

int finetune(int argc, char** argv) {
  ModelCommand command(
      "finetune", "Trains a published model further, with AdamW.",
      "for a language model, text or JSON Lines of chats; for an encoder, a CSV of texts and labels");
  Finetuning options;
  TrainingFile file;
  std::string format_file;
  command.option("--output", options.output, "DIR", "Save the model there, or with --lora the adapter");
  command.option("--lora", options.lora, 1, "Train only LoRA adapters of this rank");
  command.option("--steps", options.steps, 1, "Stop after so many steps");
  command.option("--epochs", options.epochs, 1,
                 "Default: enough for --steps, or else 1, or 3 for a classifier");
  command.option("--batch", file.batch, 1, "Samples in a step (default: 2, or 16 for a classifier)");
  command.option("--length", file.length, 1,
                 "Tokens in a sample of text (default: 512). Chats and labelled texts are truncated to it");
  command.option("--learning-rate", options.learning_rate, "Default: 0.0001, or 0.0005 with --lora");
  command.option("--dropout", options.dropout, "In place of the model's own rates");
  command.option("--seed", options.seed, 0,
                 "For new weights, the order of the data and dropout (default: 0)");
  command.option("--checkpoint", options.checkpoint, "DIR",
                 "Save the run there each minute and at Ctrl-C, and resume from there");
  command.option("--chat-format", format_file, "FILE", chat_format_help);
  command.option("--text-column", file.columns.text, "NAME",
                 "Of a CSV (default: text, sentence or their like), or the key in JSON Lines");
  command.option("--label-column", file.columns.label, "NAME",
                 "Of a CSV (default: label, class or their like)");
  command.precision_option(options.precision);
  command.csv_options(file.reading);
  return command.run(argc, argv, [&] {
    options.json = command.json;
    file.path = command.file();
    // These fail now, rather than after the work.
    const data::Files files(file.path);
    for (const std::string& path : files.paths()) {
      if (!std::filesystem::is_regular_file(path))
        fail<FileError>("{}: this is read more than once, so it must be a file, and no pipe or folder", path);
    }
    if (!options.output.empty()) models::prepare_folder(options.output);
    file.chat_format = read_chat_format(format_file);
    if (options.output.empty())
      write_log(LogLevel::warning, "there is no --output, so the model will not be saved");
    set_seed(options.seed.value_or(0));
    const Task task = task_for(command.model(), file, options);
    try {
      return train(task, options);
    } catch (const OutOfMemory& error) {
      fail<Error>("{}\nLower --batch or --length, {}or raise --memory-limit.", error.what(),
                  options.lora ? "" : "train adapters with --lora 8, ");
    }
  });
}

}  // namespace tare::tool
