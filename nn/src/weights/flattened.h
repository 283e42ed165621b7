// Note [Flattened features]. Tare's Flatten orders an image's features position by position, and PyTorch's
// orders them channel by channel. The weights that read those features therefore have the same shape but a
// different order. Converting them requires only the number of channels, which a Sequential reveals even
// before the model has run. A user's forward() cannot be inspected, so Tare rejects a weight that might be
// affected there instead of guessing. The error comes when the weight is loaded, or else from Dense, which
// can tell from its input's axis labels.
#pragma once

#include <unordered_map>

#include "model/state.h"

namespace tare::nn {

inline constexpr std::int64_t unknown_channels = -1;

/// Maps each parameter whose last axis runs over flattened convolutional features to their number of
/// channels.
using FlattenedReaders = std::unordered_map<const ParameterState*, std::int64_t>;
FlattenedReaders flattened_readers(const ModuleState& model);

}  // namespace tare::nn
