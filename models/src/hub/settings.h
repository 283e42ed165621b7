// Reads the same environment variables as Python's huggingface_hub. docs/reference/hub.md lists them.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>

namespace tare::models {

struct HubSettings {
  std::string endpoint;        ///< Without a final slash. It may hold a password.
  std::string shown_endpoint;  ///< Without the password, for messages.
  std::filesystem::path cache;
  bool offline;
  bool shows_progress;
  std::chrono::seconds metadata_timeout;
  std::chrono::seconds download_timeout;
};

HubSettings read_hub_settings();

/// Returns the access token, which is validated as safe for an HTTP header, or "" if no token should be sent.
std::string read_hub_token();

}  // namespace tare::models
