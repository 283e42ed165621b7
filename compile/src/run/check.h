#pragma once

#include "run/compiled_program.h"

namespace tare {

/// Execution::checked: runs the compiled program, undoes that, and runs the trace op by op. Throws ValueError
/// if the two differ by more than rounding.
void run_both_ways(CompiledProgram& compiled, Trace& trace, Arena& arena);

}  // namespace tare
