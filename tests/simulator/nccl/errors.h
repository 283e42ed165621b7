// NCCL's error codes and messages.
#pragma once

#include <nccl.h>

#include <string>

namespace tare::simulator::nccl {

/// Keeps the message for ncclGetLastError(), and returns the code.
ncclResult_t fail(ncclResult_t code, const std::string& message);

/// What a call returns that was waiting when its communicator was revoked.
inline ncclResult_t interrupted() {
  return fail(ncclInternalError, "the communicator was revoked during the call");
}

/// Counts the call, and returns what it must fail with. A code that NCCL lacks becomes ncclInternalError.
ncclResult_t injected_result(const char* call);

}  // namespace tare::simulator::nccl
