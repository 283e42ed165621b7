// A tool that listens to NVTX, as Nsight does. NVTX loads it if NVTX_INJECTION64_PATH names this library.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include "simulator/runtime/call.h"

namespace tare::simulator {
namespace {

thread_local std::vector<std::string> open_ranges;
std::string ended;

int push(const char* name) {
  open_ranges.push_back((open_ranges.empty() ? "" : open_ranges.back() + "/") + name);
  return static_cast<int>(open_ranges.size()) - 1;
}

int pop() {
  if (open_ranges.empty()) violation("nvtxRangePop: the thread has no open range");
  const std::lock_guard lock(mutex());
  ended += open_ranges.back() + '\n';
  open_ranges.pop_back();
  return static_cast<int>(open_ranges.size());
}

}  // namespace

std::string nvtx_ranges() {
  const std::lock_guard lock(mutex());
  return ended;
}

}  // namespace tare::simulator

extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t table_of) {
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(table_of(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  if (callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size) == 0) return 0;
  *table[NVTX_CBID_CORE_RangePushA] = reinterpret_cast<NvtxFunctionPointer>(tare::simulator::push);
  *table[NVTX_CBID_CORE_RangePop] = reinterpret_cast<NvtxFunctionPointer>(tare::simulator::pop);
  return 1;
}
