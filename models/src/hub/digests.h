// The hub's etag is the SHA-256 of a large file, and Git's SHA-1 of a small one.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tare::models {

bool is_digest(std::string_view etag);
bool has_digest(const std::filesystem::path& file, std::string_view digest);

/// Makes a name that is safe in a path out of any text.
std::string sha1_of(std::string_view text);

}  // namespace tare::models
