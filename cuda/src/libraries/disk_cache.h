// Compiled code, kept between runs. The cache can only save time: an entry that is damaged, or a folder that
// cannot be read or written, counts as a miss. docs/contributing/gpu.md describes it for users.
#pragma once

#include <cuda_runtime_api.h>

#include <optional>
#include <string>
#include <string_view>

namespace tare::cuda {

/// A key must hold all that the value depends on. Entries store their whole key, so two never collide.
std::optional<std::string> read_cached(std::string_view key);
/// Other processes see the whole entry or none of it.
void write_cached(std::string_view key, std::string_view value);

/// The start of every key: the card, and the versions of the driver, the runtime and NVRTC.
std::string platform_key(const cudaDeviceProp& card);

}  // namespace tare::cuda
