#include "base/environment.h"

#include <cctype>
#include <charconv>
#include <cstdlib>

namespace tare {

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

bool environment_switch(const char* name, bool otherwise) {
  const auto parse = [](const std::string& value) {
    const std::string word = lower_case(value);
    if (word == "1" || word == "on" || word == "true") return true;
    if (word == "0" || word == "off" || word == "false") return false;
    fail<ValueError>("got '{}', expected 1 or 0", value);
  };
  return environment(name, parse).value_or(otherwise);
}

std::optional<long long> parse_integer(std::string_view digits) {
  long long value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  return value;
}

std::string lower_case(std::string_view word) {
  std::string lower(word);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

}  // namespace tare
