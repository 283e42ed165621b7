// What it would take to compute a temporary of a program again, and until when that is possible.
#pragma once

#include "program/program.h"

namespace tare {

struct Rematerialisation {
  /// The first instruction from `now` on that touches it, or -1.
  int next_use(int now) const;
  int last_use() const { return uses.empty() ? -1 : uses.back(); }

  std::vector<int> writers, uses;  ///< Instructions, in order.
  /// It is a temporary on the device, and large enough to be worth giving up. All others are kept for as long
  /// as they are needed.
  bool may_go = false;
  /// The last instruction before which its writers would still give the same value; -1 if they never would.
  int repeatable_until = -1;
  double time = 0;                  ///< Of its writers.
  std::vector<int> sources, users;  ///< Those that may go, which its writers read; and the reverse.
};

/// For each buffer. Those of at most `small` bytes stay.
std::vector<Rematerialisation> rematerialisations(const Program& program, Device device, std::size_t small);

/// In units of moving one byte.
double time_of(const Instruction& instruction);

}  // namespace tare
