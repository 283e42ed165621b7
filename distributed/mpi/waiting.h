// Waits for MPI requests with a timeout.
#pragma once

#include <mpi.h>

#include "communication/transport.h"

namespace tare::distributed {

using Requests = std::vector<MPI_Request>;
inline constexpr int data_tag = 0, roll_call_tag = 1;

/// Waits for all `requests`. After the timeout, the waiting ranks hold a roll call to find the ranks that are
/// missing, log one message that names them, and end the job.
void wait_for(Requests& requests, MPI_Comm world, const Transport::Patience& patience);

}  // namespace tare::distributed
