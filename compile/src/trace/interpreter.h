// Runs a program as it was traced, op by op, with memory from the allocator.
#pragma once

#include "trace/trace.h"

namespace tare {

/// The results get their memory here. It marks each buffer in `written` before it writes to that.
void run_op_by_op(Program program, std::vector<Binding> bindings, std::vector<bool>& written);

/// For a program that will not run. Computes the results that depend on no `unknown` buffer and on nothing
/// that the program changes, with no other effect. The rest are left without memory, so using one is an
/// error.
void salvage(Program program, std::vector<Binding> bindings, std::vector<bool> unknown) noexcept;

}  // namespace tare
