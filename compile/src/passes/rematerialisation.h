// The analysis behind evict(): what it costs to recompute each temporary, and until when that is possible.
#pragma once

#include "program/program.h"

namespace tare {

struct Rematerialisation {
  /// Returns the first instruction, at or after `now`, that uses the buffer, or -1.
  int next_use(int now) const;
  int last_use() const { return uses.empty() ? -1 : uses.back(); }

  std::vector<int> writers, uses;  ///< Indices of instructions, in ascending order.
  /// The buffer is a temporary on the device, and is large enough to be worth evicting. Other buffers stay in
  /// memory until their last use.
  bool is_evictable = false;
  /// Running the writers again gives the same value up to just before this instruction. -1 means never.
  int repeatable_until = -1;
  double time = 0;  ///< The estimated time of the writers.
  /// The evictable buffers that this buffer is computed from, and those that are computed from it.
  std::vector<int> sources, users;
};

/// Analyses every buffer. Buffers of at most `small` bytes are not evictable.
std::vector<Rematerialisation> rematerialisations(const Program& program, Device device, std::size_t small);

/// Estimates the time of an instruction, in units of the time to move one byte.
double time_of(const Instruction& instruction);

}  // namespace tare
