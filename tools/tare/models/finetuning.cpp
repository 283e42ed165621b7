#include "tare/models/finetuning.h"

#include <tare/models/causal_lm.h>
#include <tare/nn/lora.h>

#include "base/fail.h"

namespace tare::tool {

Finetuning::Finetuning(ModelCommand& command) {
  command.option("--output", output, "DIR",
                 "Save the model in this folder; with --lora, save only the adapter");
  command.option("--lora", lora, 1, "Train only LoRA adapters of this rank");
  command.flag("--quantize", quantize, "With --lora: keep the frozen weights in 8 bits");
  command.option("--offload", offload, "DIR",
                 "Offload the optimizer state to this folder if it does not fit in memory");
  command.option("--validation", validation, "FILE",
                 "Evaluate the trained model on this file, in the same format as the training file");
  command.option("--steps", steps, 1, "Stop after this many steps");
  command.option("--epochs", epochs, 1,
                 "Passes over the data (default: enough for --steps; otherwise 1, or 3 for a classifier)");
  command.option("--batch", file.batch, 1, "Samples in a step (default: 2, or 16 for a classifier)");
  command.option("--length", file.length, 1,
                 "Tokens in a sample of text (default: 512). Chats and labelled texts are truncated to it");
  command.option("--learning-rate", learning_rate, "Default: 0.0001, or 0.0005 with --lora");
  command.option("--dropout", dropout, "Override the model's dropout rates");
  command.option("--seed", seed, 0, "Seeds new weights, shuffling and dropout (default: 0)");
  command.option("--checkpoint", checkpoint, "DIR",
                 "Save a checkpoint in this folder every minute and on Ctrl-C, and resume from it");
  command.option("--chat-format", format_file, "FILE", chat_format_help);
  command.option("--text-column", file.columns.text, "NAME",
                 "The CSV column of texts (default: text, sentence or similar), or their key in JSON Lines");
  command.option("--label-column", file.columns.label, "NAME",
                 "The CSV column of labels (default: label, class or similar)");
  command.precision_option(precision);
  command.csv_options(file.reading);
}

nn::Trainer Finetuning::trainer_for(const nn::Layer& layer, const models::Model& model,
                                    const std::vector<nn::OutputMetric>& metrics) const {
  // A model that was loaded with an adapter continues to train that adapter.
  const std::optional<nn::LoraOptions> own = nn::lora_of(model);
  if (own && lora && lora != own->rank)
    fail<ValueError>(
        "--lora is {}, but the model is an adapter of rank {}; omit --lora to continue training it", *lora,
        own->rank);
  if (quantize && !own && !lora) fail<ValueError>("--quantize applies only to frozen weights; add --lora 8");
  if (!own && lora) nn::add_lora(model, {.rank = *lora, .alpha = static_cast<double>(*lora)});
  const double rate = learning_rate.value_or(own || lora ? 5e-4 : 1e-4);
  return {layer,
          nn::AdamW({.learning_rate = rate, .epsilon = 1e-8, .weight_decay = 0.01}),
          nn::CrossEntropy({.ignore_class = models::ignored_label}),
          {.metrics = metrics, .memory = {.offload_folder = offload}, .precision = precision}};
}

nn::Plan plan_from_config(const std::string& model, const Finetuning& options, const nn::PlanOptions& where) {
  const models::Repository files(model);
  if (models::is_causal_lm(files)) {
    const models::CausalLM network(files, {options.dropout, options.quantize, true});
    return options.trainer_for(network, network, {})
        .plan(blank_language_batches(options.file, network), where);
  }
  const models::Classifier network(files, {{"first", "second"}, options.dropout, options.quantize, true});
  return options.trainer_for(network, network, {nn::accuracy})
      .plan(largest_labelled_batch(options.file, network), where);
}

std::string in_terms_of_flags(std::string advice) {
  constexpr std::pair<std::string_view, std::string_view> flags[] = {
      {"MemoryOptions::offload_folder", "--offload DIR"},
      {"nn::add_lora", "--lora 8"},
      {"nn::quantize", "--quantize"},
      {"a smaller batch or a higher limit; Trainer::largest_batch() returns the largest batch size that fits",
       "a smaller --batch or --length, or a higher limit"},
      {"smaller samples", "a smaller --length"}};
  for (const auto& [name, flag] : flags) {
    if (const std::size_t at = advice.find(name); at != std::string::npos)
      advice.replace(at, name.size(), flag);
  }
  return advice;
}

}  // namespace tare::tool
