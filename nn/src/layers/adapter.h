#pragma once

#include <tare/nn/layers.h>
#include <tare/nn/lora.h>

#include "model/state.h"

namespace tare::nn {

/// What add_lora() has given a Dense.
struct Adapter {
  double scale() const { return options.alpha / static_cast<double>(options.rank); }

  Dense down, up;
  LoraOptions options;  ///< Without the targets.
};

/// Calls `visit` once for each Dense in `model`, under its first name.
void for_each_dense(const Module& model,
                    const std::function<void(const std::string& name, ModuleState& dense)>& visit);
/// add_lora() for targets that are full names, as lora_of() gives them.
void add_adapters(const Module& model, const LoraOptions& options);
/// Of all layers. Nothing is merged.
void remove_adapters(const Module& model);

}  // namespace tare::nn
