// GPT-2's spelling of bytes as printable characters, in which a space is Ġ.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tare::models::tokens {

std::string spelling_of(std::string_view bytes);
/// Returns the bytes that a token stands for, or nothing if one of its characters does not stand for a byte.
std::optional<std::string> bytes_spelled_by(std::string_view token);

}  // namespace tare::models::tokens
