// Checks on the names that become paths and URLs. They come from users, from servers and from downloaded
// files.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tare::models {

struct HubName {
  std::string repository;  ///< "owner/model", or just "model" for the oldest.
  std::string revision;    ///< A branch, a tag or a commit.
};

/// Of "owner/model" or "owner/model@revision". Absent if the hub would not allow such a name.
std::optional<HubName> parse_hub_name(std::string_view text);

/// Whether this is a relative path that cannot leave the folder that it is joined to.
bool stays_inside(std::string_view path);

bool is_sha1(std::string_view text);
bool is_sha256(std::string_view text);

/// Escapes all but the unreserved characters of a URL, and those to `keep`.
std::string percent_encoded(std::string_view text, std::string_view keep = "");

}  // namespace tare::models
