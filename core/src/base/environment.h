// Environment variables. One that is empty counts as unset; one that makes no sense is an error that names
// it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/fail.h"

namespace tare {

TARE_BACK_END_API std::optional<std::string> environment(const char* name);

/// `parse(value)` if the variable is set.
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

/// Reads 1, 0, on, off, true or false.
TARE_BACK_END_API bool environment_switch(const char* name, bool otherwise);

/// The whole of `digits` as a number, if it is one.
std::optional<long long> parse_integer(std::string_view digits);

TARE_BACK_END_API std::string lower_case(std::string_view word);

}  // namespace tare
