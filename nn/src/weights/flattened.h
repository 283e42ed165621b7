// Note [Flattened features]. Flatten gives an image's features position by position, and PyTorch's gives them
// channel by channel, so the weights that read them differ in order though not in shape. To convert them
// takes only the number of channels. A Sequential shows that before the model has ever run; what a user's
// forward() does cannot be seen, so a weight that may be affected there is refused rather than
// guessed: when it is loaded, or else by Dense, whose input's axis labels show what it reads.
#pragma once

#include <unordered_map>

#include "model/state.h"

namespace tare::nn {

inline constexpr std::int64_t unknown_channels = -1;

/// The parameters whose last axis runs over flattened convolutional features, with the channels of those.
using FlattenedReaders = std::unordered_map<const ParameterState*, std::int64_t>;
FlattenedReaders flattened_readers(const ModuleState& model);

}  // namespace tare::nn
