// Chooses the instruction set for the CPU kernels: the best that the processor has, unless TARE_SIMD sets a
// limit.
#pragma once

#include <cstdint>
#include <string_view>

namespace tare {

enum class InstructionSet : std::uint8_t { avx2, avx512, avx512_bf16 };

InstructionSet instruction_set();
std::string_view name_of(InstructionSet set);

inline bool uses_avx512() { return instruction_set() >= InstructionSet::avx512; }

}  // namespace tare
