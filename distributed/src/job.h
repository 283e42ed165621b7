// Finds the processes that were launched together with this one.
#pragma once

#include "replica/ranks.h"

namespace tare::distributed {

struct Membership {
  Ranks& ranks;
  int local_rank;  ///< Among those on this machine.
};

/// The first call loads the MPI back end, if there are other processes, and shares out the machine's cores.
Membership join_job(std::chrono::duration<double> timeout);

}  // namespace tare::distributed
