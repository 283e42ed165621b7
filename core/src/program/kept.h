// Tensors that a recorded function stored outside itself, such as a table that it builds on first use. The
// call has to give them values, and if it fails, it must not leave them with wrong ones.
#pragma once

#include "program/program.h"

namespace tare {

struct Kept {
  int buffer;
  std::shared_ptr<Storage> storage;
};

/// Makes them externals of `program`. An argument that was stored becomes a copy.
void give_memory(Program& program, const std::vector<Kept>& kept);

/// After a failure or a rehearsal, with the program as it was recorded. Computes those that depend on no
/// argument and on nothing that the program changes, with no other effect. The rest are left without memory,
/// so using one is an error.
void salvage(Program program, const std::vector<Kept>& kept);

}  // namespace tare
