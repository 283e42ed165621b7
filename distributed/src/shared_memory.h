// Collectives between threads of one process, through shared memory.
#pragma once

#include <memory>

#include "communication/communicator.h"

namespace tare::distributed {

/// Returns a communicator for CPU replicas. Its collectives finish before start() returns, because there is
/// no spare core on which they could overlap with other work.
std::unique_ptr<Communicator> shared_memory_communicator(std::int64_t replicas, Rendezvous& rendezvous);

}  // namespace tare::distributed
