// What `tare finetune` and `tare plan` share, so that a plan is that of the very step that would run.
#pragma once

#include <tare/nn/trainer.h>

#include "tare/models/commands.h"
#include "tare/models/training_data.h"

namespace tare::tool {

struct Finetuning {
  /// Adds the flags that set these.
  explicit Finetuning(ModelCommand& command);
  Finetuning(const Finetuning&) = delete;
  Finetuning& operator=(const Finetuning&) = delete;

  /// Gives `model` its adapters first, if it is to have any. `layer` is the same model.
  nn::Trainer trainer_for(const nn::Layer& layer, const models::Model& model,
                          const std::vector<nn::OutputMetric>& metrics) const;

  std::optional<std::int64_t> lora, steps, epochs, seed;
  std::optional<double> learning_rate, dropout;
  PrecisionPolicy precision = PrecisionPolicy::automatic;
  std::string checkpoint, output, offload, validation, format_file;
  bool quantize = false;
  TrainingFile file;
};

/// Of the largest step that `options` allow. It reads no weights and no data.
nn::Plan plan_from_config(const std::string& model, const Finetuning& options, const nn::PlanOptions& where);

/// The library's advice on memory, with flags in place of its C++ names.
std::string in_terms_of_flags(std::string advice);

}  // namespace tare::tool
