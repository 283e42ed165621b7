// Frozen weights in 8 bits, a quarter of their size in float32. That changes the model's results a little.
//
//   nn::add_lora(model);   // freezes the model
//   nn::quantize(model);
//
// See docs/guide/saving.md.
#pragma once

#include <tare/nn/module.h>

namespace tare::nn {

/// Rounds the float32 weights of all frozen Dense and Embedding layers to 255 levels, with a scale for each
/// row. Those that have no values yet are rounded as they are loaded, so they never take more. The old values
/// are released, as by Tensor::release(), and their optimizer state with them.
TARE_API void quantize(const Module& model);

}  // namespace tare::nn
