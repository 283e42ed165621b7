#pragma once

#include "run/compiled_program.h"

namespace tare {

/// Execution::checked: runs the compiled program, undoes that, and runs the trace op by op. Throws ValueError
/// if the two differ by more than rounding. A program with effects that cannot be undone runs once,
/// unchecked.
void run_both_ways(CompiledProgram& compiled, Trace& trace, Arena& arena);

}  // namespace tare
