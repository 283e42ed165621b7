#include "collectives/nccl_api.h"

#include <dlfcn.h>

#include "base/fail.h"

namespace tare::cuda {
namespace {

std::string in_words(int version) {
  return text("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

NcclApi load() {
  // Prefer an NCCL that the program has already loaded. Two copies in one process would not coordinate.
  void* library = RTLD_DEFAULT;
  if (dlsym(library, "ncclGetVersion") == nullptr) {
    library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr)
      fail<DeviceError>("several GPUs need NCCL, which did not load ({}); add its folder to LD_LIBRARY_PATH",
                        dlerror());
  }
  // Older versions let a GPU read its peers' tensors directly, but Tare maps each tensor only for its own
  // GPU.
  constexpr int least_version = 22700;
  int version = 0;
  if (void* query = dlsym(library, "ncclGetVersion"))
    reinterpret_cast<decltype(&ncclGetVersion)>(query)(&version);
  if (version < least_version)
    fail<DeviceError>("several GPUs need NCCL 2.27 or later, but the one that loaded is {}",
                      in_words(version));
#define TARE_FIND(name) reinterpret_cast<decltype(&::name)>(dlsym(library, #name)),
  return {TARE_NCCL_CALLS(TARE_FIND) reinterpret_cast<decltype(NcclApi::ncclCommRevoke)>(
      dlsym(library, "ncclCommRevoke"))};
#undef TARE_FIND
}

}  // namespace

const NcclApi& nccl() {
  static const NcclApi api = load();
  return api;
}

std::string nccl_version() {
  try {
    int number = 0;
    if (nccl().ncclGetVersion(&number) != ncclSuccess) return "unknown";
    return in_words(number);
  } catch (const DeviceError&) {
    return "missing or too old";
  }
}

std::string describe(ncclResult_t result, std::string_view call) {
  const std::string_view detail = nccl().ncclGetLastError(nullptr);
  return text("{} failed: {}{}{}", call, nccl().ncclGetErrorString(result), detail.empty() ? "" : ": ",
              detail);
}

}  // namespace tare::cuda
