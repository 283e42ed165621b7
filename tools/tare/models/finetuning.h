// The options and set-up shared by `tare finetune` and `tare plan`, so that the plan describes exactly the
// step that would run.
#pragma once

#include <tare/nn/trainer.h>

#include "tare/models/commands.h"
#include "tare/models/training_data.h"

namespace tare::tool {

struct Finetuning {
  /// Adds the flags that set this struct's fields to `command`.
  explicit Finetuning(ModelCommand& command);
  Finetuning(const Finetuning&) = delete;
  Finetuning& operator=(const Finetuning&) = delete;

  /// Returns the trainer, after adding LoRA adapters to `model` if --lora asks for them. `layer` and `model`
  /// must refer to the same model.
  nn::Trainer trainer_for(const nn::Layer& layer, const models::Model& model,
                          const std::vector<nn::OutputMetric>& metrics) const;

  std::optional<std::int64_t> lora, steps, epochs, seed;
  std::optional<double> learning_rate, dropout;
  PrecisionPolicy precision = PrecisionPolicy::automatic;
  std::string checkpoint, output, offload, validation, format_file;
  bool quantize = false;
  TrainingFile file;
};

/// Plans the largest step that `options` allow, without reading any weights or data.
nn::Plan plan_from_config(const std::string& model, const Finetuning& options, const nn::PlanOptions& where);

/// Rewrites the library's out-of-memory advice to name command-line flags instead of C++ functions.
std::string in_terms_of_flags(std::string advice);

}  // namespace tare::tool
