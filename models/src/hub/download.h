#pragma once

#include <filesystem>
#include <string>

#include "hub/client.h"

namespace tare::models {

/// Makes `destination` the whole and verified file, or else leaves it alone and throws. It resumes what an
/// earlier call left. The caller holds the destination's lock. An empty label means no progress in the log.
void download(HubClient& client, const RemoteFile& remote, const std::filesystem::path& destination,
              const std::string& label);

}  // namespace tare::models
