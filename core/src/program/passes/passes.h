// Each pass keeps what a program leaves in its arguments, results and externals, and the errors that it
// reports.
#pragma once

#include "program/program.h"

namespace tare {

/// All of those below, in order, but for the ones that TARE_DISABLE names.
void optimise(Program& program);

/// Whether TARE_DISABLE, a list with commas, leaves this pass or "graphs" on.
bool is_enabled(std::string_view mechanism);

/// Drops instructions whose outputs nothing reads.
void remove_dead_code(Program& program);
/// Does small uploads of what the program never writes, such as lengths, first and once. Each would split a
/// graph.
void gather_uploads(Program& program);
/// Runs a large softmax, and the products around it, a few rows at a time. It knows those ops, so ops/
/// supplies it.
void (*&chunk_pass())(Program& program);
/// Turns element-wise instructions that feed one another, and a sum that closes them, into one Fused op.
void fuse(Program& program);
/// Joins neighbouring calls of an op that batches, such as an optimizer's update of each parameter.
void batch_calls(Program& program);
/// On a GPU, copies arguments into the arena first. A graph freezes addresses, and theirs change.
void copy_arguments_to_slots(Program& program);
/// Lets an op write its output over an input that is not needed again.
void reuse_in_place(Program& program);

}  // namespace tare
