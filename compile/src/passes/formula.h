#pragma once

#include <span>

#include "program/program.h"

namespace tare {

/// One Fused instruction for `members`: element-wise instructions, and sums of their results, in which a
/// buffer that is written has only one Access. `reads` counts the reads of each buffer in the whole program;
/// without it, all that is written is stored. Absent if the result would exceed Fused's limits.
std::optional<Instruction> as_one_formula(const Program& program, std::span<const int> members,
                                          const std::vector<int>& reads);

}  // namespace tare
