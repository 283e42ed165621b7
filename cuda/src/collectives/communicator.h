#pragma once

#include <memory>

#include "replica/communicator.h"

namespace tare::cuda {

std::unique_ptr<Communicator> nccl_communicator(const std::vector<Device>& devices, Meeting& meeting);

}  // namespace tare::cuda
