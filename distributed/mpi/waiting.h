#pragma once

#include <mpi.h>

#include "communication/transport.h"

namespace tare::distributed {

using Requests = std::vector<MPI_Request>;
inline constexpr int data_tag = 0, roll_call_tag = 1;

/// After the timeout, the ranks that are waiting find out which are not, say so once, and end the job.
void wait_for(Requests& requests, MPI_Comm world, const Transport::Patience& patience);

}  // namespace tare::distributed
