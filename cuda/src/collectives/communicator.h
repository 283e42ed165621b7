// Collectives between GPUs, through NCCL.
#pragma once

#include <memory>

#include "replica/context.h"

namespace tare::cuda {

std::unique_ptr<Communicator> nccl_communicator(ReplicaGroup& group);

}  // namespace tare::cuda
