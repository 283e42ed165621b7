// One GRU or LSTM layer over whole sequences. See tare/nn/recurrent.h for what it computes.
#pragma once

#include <tare/core/tensor.h>

#include "base/portable.h"

namespace tare {

enum class RnnCell : bool { gru, lstm };

TARE_PORTABLE constexpr int gates_of(RnnCell cell) { return cell == RnnCell::gru ? 3 : 4; }
/// How many vectors of `units` a state holds.
TARE_PORTABLE constexpr int states_of(RnnCell cell) { return cell == RnnCell::gru ? 1 : 2; }

/// The weights of one direction. `input` is [gates * units, features], `recurrent` is [gates * units, units],
/// and both biases are [gates * units].
struct RnnWeights {
  Tensor input, recurrent, input_bias, recurrent_bias;
};

struct RnnOutput {
  Tensor sequence;  ///< [batch, time, directions * units], with the lengths of the input.
  Tensor state;     ///< [batch, directions, states * units]
};

/// Runs the layer. The operands must agree in shape, type and device. Under mixed precision the input may
/// have a 16-bit type, the output sequence has a 16-bit type, and the state keeps its own type.
RnnOutput recurrent_layer(RnnCell cell, const Tensor& x, const std::vector<RnnWeights>& directions,
                          const Tensor& state);

/// Runs the layer on cuDNN, or returns nothing if cuDNN does not apply.
std::optional<RnnOutput> recurrent_layer_by_library(RnnCell cell, const Tensor& x,
                                                    const std::vector<RnnWeights>& directions,
                                                    const Tensor& state);

}  // namespace tare
