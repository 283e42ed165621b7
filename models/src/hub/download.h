// Downloads one file, with retries, resuming and verification.
#pragma once

#include <filesystem>
#include <string>

#include "hub/client.h"

namespace tare::models {

/// Downloads and verifies a file, resuming any partial download from an earlier call. On failure it throws
/// and leaves `destination` unchanged. The caller must hold the destination's lock. An empty `label` turns
/// off progress logging.
void download(HubClient& client, const RemoteFile& remote, const std::filesystem::path& destination,
              const std::string& label);

}  // namespace tare::models
