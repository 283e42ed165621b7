#include "model/names.h"

#include <fnmatch.h>

#include <algorithm>
#include <optional>

namespace tare::nn {
namespace {

std::string with_dot(const std::string& prefix) {
  return prefix.empty() || prefix.ends_with('.') ? prefix : prefix + '.';
}

}  // namespace

std::string dotted(const std::string& prefix, const std::string& name) {
  return prefix.empty() ? name : prefix + '.' + name;
}

bool matches(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

bool matches_any(std::span<const std::string> patterns, const std::string& name) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) { return matches(pattern, name); });
}

std::string as_pattern(std::string_view name) {
  std::string pattern;
  for (const char c : name)
    pattern +=
        std::string_view("*?[\\").find(c) != std::string_view::npos ? std::string{'\\', c} : std::string{c};
  return pattern;
}

std::string renamed(const std::string& name, const std::map<std::string, std::string>& prefixes) {
  std::string result = name + '.';
  std::optional<std::size_t> longest;
  for (const auto& [from, to] : prefixes) {
    const std::string prefix = with_dot(from);
    if (!(name + '.').starts_with(prefix) || prefix.size() <= longest) continue;
    longest = prefix.size();
    result = with_dot(to) + (name + '.').substr(prefix.size());
  }
  if (!result.empty()) result.pop_back();
  return result;
}

}  // namespace tare::nn
