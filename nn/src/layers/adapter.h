#pragma once

#include <tare/nn/layers.h>
#include <tare/nn/lora.h>

#include "model/state.h"

namespace tare::nn {

/// The LoRA adapter that add_lora() attaches to a Dense.
struct Adapter {
  double scale() const { return options.alpha / static_cast<double>(options.rank); }

  Dense down, up;
  LoraOptions options;  ///< Its `targets` is empty.
};

/// Calls `visit` once for each Dense in `model`, under its first name.
void for_each_dense(const Module& model,
                    const std::function<void(const std::string& name, ModuleState& dense)>& visit);
/// Like add_lora(), but the targets are full names, as lora_of() returns them.
void add_adapters(const Module& model, const LoraOptions& options);
/// Removes the adapters of all layers, without merging them.
void remove_adapters(const Module& model);

}  // namespace tare::nn
