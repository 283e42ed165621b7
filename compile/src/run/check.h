// Implements Execution::checked, which compares a compiled program with its trace.
#pragma once

#include "run/compiled_program.h"

namespace tare {

/// Runs the compiled program, undoes its writes, and runs the trace op by op. Throws a ValueError if the two
/// differ by more than rounding. A program whose effects cannot be undone runs once, unchecked.
void run_both_ways(CompiledProgram& compiled, Trace& trace, Arena& arena);

}  // namespace tare
