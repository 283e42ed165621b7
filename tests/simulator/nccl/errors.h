// NCCL's error codes and messages.
#pragma once

#include <nccl.h>

#include <string>

namespace tare::simulator::nccl {

/// Keeps the message for ncclGetLastError(), and returns the code.
ncclResult_t fail(ncclResult_t code, const std::string& message);

/// Counts the call, and returns what it must fail with. A code that NCCL lacks becomes ncclInternalError.
ncclResult_t injected_result(const char* call);

}  // namespace tare::simulator::nccl
