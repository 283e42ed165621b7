// Verifies downloads. The hub's ETag is the SHA-256 of a large file, and Git's SHA-1 of a small file.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tare::models {

bool is_digest(std::string_view etag);
bool has_digest(const std::filesystem::path& file, std::string_view digest);

/// Returns the SHA-1 in hexadecimal, which turns any text into a safe file name.
std::string sha1_of(std::string_view text);

}  // namespace tare::models
