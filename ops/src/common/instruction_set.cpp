#include "common/instruction_set.h"

#include <hwy/targets.h>

#include <algorithm>
#include <array>

#include "base/environment.h"

namespace tare {
namespace {

constexpr std::array<std::string_view, 3> set_names = {"avx2", "avx512", "avx512_bf16"};

InstructionSet parse_set(const std::string& name) {
  const auto* found = std::ranges::find(set_names, lower_case(name));
  if (found == set_names.end()) fail<ValueError>("got '{}', expected avx2, avx512 or avx512_bf16", name);
  return static_cast<InstructionSet>(found - set_names.begin());
}

InstructionSet best_set() {
  if ((hwy::SupportedTargets() & HWY_AVX3) == 0) return InstructionSet::avx2;
  // Intel's cores issue the bfloat16 dot product at no more than half the rate of a multiply-add, so it is
  // faster only on AMD's.
  const bool has_fast_dots = __builtin_cpu_supports("avx512bf16") != 0 && __builtin_cpu_is("amd") != 0;
  return has_fast_dots ? InstructionSet::avx512_bf16 : InstructionSet::avx512;
}

}  // namespace

InstructionSet instruction_set() {
  static const InstructionSet chosen =
      std::min(best_set(), environment("TARE_SIMD", parse_set).value_or(InstructionSet::avx512_bf16));
  return chosen;
}

std::string_view name_of(InstructionSet set) { return set_names[static_cast<std::size_t>(set)]; }

}  // namespace tare
