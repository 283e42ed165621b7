// Stores frozen weights in 8 bits, a quarter of their size in float32. This changes the model's results
// slightly, so Tare does it only when you ask.
//
//   nn::add_lora(model);   // freezes the model
//   nn::quantize(model);
#pragma once

#include <tare/nn/module.h>

namespace tare::nn {

/// Quantises the float32 weights of all frozen Dense and Embedding layers to 8 bits. The layers still compute
/// in float32.
///
/// Each row is rounded to 255 levels. Its scale is its largest magnitude divided by 127, kept to 16
/// significant bits. The old values are freed, as by Tensor::release(), together with their optimizer state.
/// A weight that has no value yet is quantised while it is loaded, so it never occupies its full size.
///
/// Weights files and checkpoints store the dequantised float32 values, which round to the same levels again.
/// A checkpoint is always restored exactly, so a weight that was not quantised when it was saved is not
/// quantised on loading.
///
/// A quantised weight becomes float32 again, with its rounded values, as soon as it could change: when you
/// call Parameter::value(), or after unfreezing it, in fit() or in a forward pass outside NoGrad.
TARE_API void quantize(const Module& model);

}  // namespace tare::nn
