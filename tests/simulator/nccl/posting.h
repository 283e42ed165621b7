// The first half of a launch between processes. A device runs only while its host is in the simulator, so the
// inputs are read and posted while the call is still in progress, and only the delivery is left for later.
#pragma once

#include "simulator/nccl/peers.h"

namespace tare::simulator::nccl {

/// As an item on the stream, so that a wait for one communicator also serves the process's others. It does
/// nothing once the peers are gone.
void queue_posting(const std::vector<Seat>& seats, const Mark& after, const std::weak_ptr<Peers>& peers);

}  // namespace tare::simulator::nccl
