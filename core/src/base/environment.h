// Reads environment variables. An empty variable counts as unset, and an invalid value throws a ValueError
// that names the variable.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/fail.h"

namespace tare {

TARE_BACK_END_API std::optional<std::string> environment(const char* name);

/// Returns `parse(value)`, or nothing if the variable is unset.
template <class Parse>
auto environment(const char* name, Parse parse) -> std::optional<decltype(parse(std::string()))> {
  const auto value = environment(name);
  if (!value) return std::nullopt;
  try {
    return parse(*value);
  } catch (const Error& error) {
    fail<ValueError>("the environment variable {}: {}", name, error.what());
  }
}

/// Reads a boolean variable: 1, 0, on, off, true or false. Returns `otherwise` if it is unset.
TARE_BACK_END_API bool environment_switch(const char* name, bool otherwise);

/// Parses all of `digits` as an integer. Returns nothing if that fails.
std::optional<long long> parse_integer(std::string_view digits);

TARE_BACK_END_API std::string lower_case(std::string_view word);

}  // namespace tare
