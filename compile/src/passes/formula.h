// Builds a Fused op from a group of instructions.
#pragma once

#include <span>

#include "program/program.h"

namespace tare {

/// Returns one Fused instruction that replaces `members`, or nothing if it would exceed the limits of Fused.
/// The members are element-wise instructions and sums of their results. Every buffer that they write must be
/// used with a single Access.
///
/// `reads` counts the reads of each buffer in the whole program, so that temporaries read only by the members
/// need not be stored. If `reads` is empty, every output is stored.
std::optional<Instruction> as_one_formula(const Program& program, std::span<const int> members,
                                          const std::vector<int>& reads);

}  // namespace tare
