// Caches compiled kernels on disk between runs. The cache never causes an error: a damaged entry, or a folder
// that cannot be read or written, counts as a miss. See "The kernel cache" in docs/contributing/gpu.md.
#pragma once

#include <cuda_runtime_api.h>

#include <optional>
#include <string>
#include <string_view>

namespace tare::cuda {

/// Returns the cached value, if any. `key` must include everything that the value depends on. Entries store
/// their whole key, so a hash collision is only a miss.
std::optional<std::string> read_cached(std::string_view key);
/// Stores an entry atomically, so other processes see all of it or none.
void write_cached(std::string_view key, std::string_view value);

/// Returns the prefix for every key: the card, and the versions of the driver, the runtime and NVRTC.
std::string platform_key(const cudaDeviceProp& card);

}  // namespace tare::cuda
