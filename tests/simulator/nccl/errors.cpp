#include "simulator/nccl/errors.h"

#include <array>
#include <set>

#include "simulator/runtime/call.h"

namespace tare::simulator::nccl {
namespace {

const char* last_message = "";

}  // namespace

ncclResult_t fail(ncclResult_t code, const std::string& message) {
  const std::lock_guard lock(mutex());
  static auto* kept = new std::set<std::string>;  // Another thread may still be reading an earlier one.
  last_message = kept->insert(message).first->c_str();
  return code;
}

ncclResult_t injected_result(const char* call) {
  const int code = injected(call);
  if (code == 0) return ncclSuccess;
  return fail(code > 0 && code < ncclNumResults ? static_cast<ncclResult_t>(code) : ncclInternalError,
              std::string("a failure was injected into ") + call);
}

}  // namespace tare::simulator::nccl

using namespace tare::simulator;

const char* ncclGetErrorString(ncclResult_t result) {
  injected(__func__);
  constexpr std::array texts{"no error",       "unhandled cuda error",      "unhandled system error",
                             "internal error", "invalid argument",          "invalid usage",
                             "remote error",   "NCCL operation in progress"};
  return result < ncclNumResults ? texts.at(result) : "unknown result code";
}

const char* ncclGetLastError(ncclComm_t /*comm*/) {
  const std::lock_guard lock(mutex());
  injected(__func__);
  return nccl::last_message;
}
