#pragma once

#include "program/replay.h"

namespace tare {

/// Execution::checked: runs a replay that is bound, undoes it, calls the function itself and returns its
/// results. Throws ValueError if the two differ by more than rounding.
Tensors run_both_ways(Replay& replay, Arena& arena, std::span<const Tensor> arguments,
                      const detail::Replayer::Body& body);

}  // namespace tare
