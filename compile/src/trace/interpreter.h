// Runs a program op by op, as it was traced, taking memory from the allocator instead of an arena.
#pragma once

#include "trace/trace.h"

namespace tare {

/// Runs `program` and allocates memory for its results. Each buffer is marked in `written` before it is
/// written, so after an exception the caller knows which buffers may have changed.
void run_op_by_op(Program program, std::vector<Binding> bindings, std::vector<bool>& written);

/// Computes what it can of the results of a program that will never run, without side effects. A result is
/// computed only if it depends on no `unknown` buffer, no collective, and no argument or external that the
/// program writes. The other results are left without memory, so using them throws.
void salvage(Program program, std::vector<Binding> bindings, std::vector<bool> unknown) noexcept;

}  // namespace tare
