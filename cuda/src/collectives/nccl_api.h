// NCCL's entry points. The library is loaded when a strategy first needs it, so single-GPU programs run
// without it.
#pragma once

#include <nccl.h>

#include <string>

// NOLINTBEGIN(bugprone-macro-parentheses)
// clang-format off
#define TARE_NCCL_CALLS(CALL) \
  CALL(ncclGetVersion) CALL(ncclGetErrorString) CALL(ncclGetLastError) CALL(ncclGetUniqueId) \
  CALL(ncclCommInitRankConfig) CALL(ncclCommGetAsyncError) CALL(ncclCommFinalize) CALL(ncclCommDestroy) \
  CALL(ncclCommAbort) CALL(ncclCommSplit) CALL(ncclGroupStart) CALL(ncclGroupEnd) CALL(ncclAllReduce) CALL(ncclBroadcast) \
  CALL(ncclAllGather) CALL(ncclReduceScatter) CALL(ncclSend) CALL(ncclRecv)
// clang-format on

namespace tare::cuda {

struct NcclApi {
#define TARE_DECLARE(name) decltype(&::name) name;
  TARE_NCCL_CALLS(TARE_DECLARE)
#undef TARE_DECLARE
  /// Null before NCCL 2.28.7. It is declared by hand because older headers lack it.
  ncclResult_t (*ncclCommRevoke)(ncclComm_t, int flags);
};
// NOLINTEND(bugprone-macro-parentheses)

/// Loads NCCL on first use. Throws DeviceError if NCCL is missing or too old.
const NcclApi& nccl();

std::string nccl_version();

std::string describe(ncclResult_t result, std::string_view call);

}  // namespace tare::cuda
