// Finds the processes that were launched together with this one.
#pragma once

#include "replica/ranks.h"

namespace tare::distributed {

struct Membership {
  Ranks& ranks;
  int local_rank;  ///< The rank's index among the ranks on this machine.
};

/// Joins the job. The first call loads the MPI back end if there are other processes, and divides the
/// machine's cores among its ranks.
Membership join_job(std::chrono::duration<double> timeout);

}  // namespace tare::distributed
