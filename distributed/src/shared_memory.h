#pragma once

#include <memory>

#include "communication/communicator.h"

namespace tare::distributed {

/// For replicas on the CPU. A collective is over when start() returns, as no core is left to overlap it on.
std::unique_ptr<Communicator> shared_memory_communicator(std::int64_t replicas, Rendezvous& rendezvous);

}  // namespace tare::distributed
