// Validates names before they become paths or URLs. The names come from users, servers and downloaded files.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tare::models {

struct HubName {
  std::string repository;  ///< "owner/model", or just "model" for the hub's oldest models.
  std::string revision;    ///< A branch, a tag or a commit.
};

/// Parses "owner/model" or "owner/model@revision". Returns nothing if the hub would not allow the name.
std::optional<HubName> parse_hub_name(std::string_view text);

/// Returns whether `path` is relative and cannot lead outside the folder that it is appended to.
bool stays_inside(std::string_view path);

bool is_sha1(std::string_view text);
bool is_sha256(std::string_view text);

/// Percent-encodes every character except a URL's unreserved characters and those in `keep`.
std::string percent_encoded(std::string_view text, std::string_view keep = "");

}  // namespace tare::models
