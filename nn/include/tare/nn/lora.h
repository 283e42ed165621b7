// Low-rank adaptation: a Dense layer's weight stays frozen, and the product of two thin matrices, which are
// trained, is added to it. Names and defaults are those of the peft library.
//
//   nn::add_lora(model, {.rank = 8, .targets = {"*.q_proj", "*.v_proj"}});
//   trainer.fit(train);
//   nn::save_lora(model, "adapter.safetensors");
#pragma once

#include <tare/nn/module.h>

namespace tare::nn {

struct LoraOptions {
  std::int64_t rank = 8;
  double alpha = 8;    ///< The product is multiplied by alpha / rank.
  double dropout = 0;  ///< Of the adapters' inputs.
  /// Shell patterns for the dotted names of Dense layers, or for their last parts, as "q_proj" is. If empty,
  /// every Dense whose DenseOptions::under_lora allows it.
  std::vector<std::string> targets = {};
};

/// Freezes the model, and gives each target the trainable layers "lora_A" and "lora_B". The second starts at
/// zero, so the model's results stay as they were.
TARE_API void add_lora(const Module& model, const LoraOptions& options = {});

/// What add_lora() was given, but with the full name of each target. Absent if the model has no adapters.
TARE_API std::optional<LoraOptions> lora_of(const Module& model);

/// Adds each adapter to its weight, and removes it. The weights stay frozen.
TARE_API void merge_lora(const Module& model);

/// Saves the adapters and whatever else is trained with them, but not the frozen weights.
TARE_API void save_lora(const Module& model, const std::string& path);
/// A model without adapters gets those of the file. After any failure it is as it was.
TARE_API void load_lora(const Module& model, const std::string& path);

}  // namespace tare::nn
