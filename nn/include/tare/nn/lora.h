// Low-rank adaptation (LoRA) for the Dense layers of any model. A layer's weight stays frozen, and training
// learns two thin matrices whose product is added to that weight. The options follow the peft library.
//
//   nn::add_lora(model, {.rank = 8, .targets = {"*.q_proj", "*.v_proj"}});
//   trainer.fit(train);
//   nn::save_lora(model, "adapter.safetensors");
#pragma once

#include <tare/nn/module.h>

namespace tare::nn {

/// Options for add_lora().
struct LoraOptions {
  std::int64_t rank = 8;  ///< The inner dimension of each adapter's two matrices.
  double alpha = 8;       ///< The adapter's output is scaled by `alpha / rank`.
  double dropout = 0;     ///< The dropout rate for the adapters' inputs.
  /// Shell patterns for the Dense layers to adapt. A pattern may match a whole dotted name or only its last
  /// parts, as "q_proj" does. If the list is empty, every Dense is adapted unless its weight is tied or its
  /// DenseOptions::under_lora says otherwise.
  std::vector<std::string> targets = {};
};

/// Freezes the model, and adds the trainable child layers "lora_A" and "lora_B" to each target layer.
/// "lora_B" starts at zero, so the model's outputs do not change until you train it. Dense layers that are
/// marked UnderLora::trained stay trainable.
///
/// Throws a ValueError if the model already has adapters, or if a pattern matches no Dense layer.
TARE_API void add_lora(const Module& model, const LoraOptions& options = {});

/// Returns the options of the model's adapters, with the full name of each adapted layer in `targets`.
/// Returns nothing if the model has no adapters.
TARE_API std::optional<LoraOptions> lora_of(const Module& model);

/// Merges each adapter into its layer's weight, and removes the adapter. The weights stay frozen. Throws a
/// ValueError if the model has no adapters, or if an adapted weight is tied to another layer.
TARE_API void merge_lora(const Module& model);

/// Saves the adapters and any other trained parameters, such as a new head, without the frozen weights.
TARE_API void save_lora(const Module& model, const std::string& path);
/// Loads a file that save_lora() wrote. If the model has no adapters yet, this first adds those that the file
/// describes. After any failure, the model is unchanged.
TARE_API void load_lora(const Module& model, const std::string& path);

}  // namespace tare::nn
