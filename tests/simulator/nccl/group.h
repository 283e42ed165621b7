// Groups. A call outside any group is a group of its own.
#pragma once

#include <functional>

#include "simulator/nccl/communicator.h"

namespace tare::simulator::nccl {

/// What the calling thread's group has gathered for one communicator.
struct Request {
  std::shared_ptr<Communicator> communicator;
  Task task = Task::none;
  std::vector<Operation> operations = {};
};

/// Makes the communicator this thread's until its group ends, and runs `body` under the simulator's mutex
/// unless a failure is injected. An error drops the whole group, and stays on a non-blocking communicator.
ncclResult_t grouped_call(const char* call, ncclComm_t handle,
                          const std::function<ncclResult_t(Request&)>& body);

/// For a call that has no communicator to take: its error drops the group that is open, if any.
ncclResult_t fail_group(ncclResult_t error);

}  // namespace tare::simulator::nccl
