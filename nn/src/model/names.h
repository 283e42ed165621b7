// The dotted names of layers and parameters, and the patterns and prefixes that select them.
#pragma once

#include <map>
#include <span>
#include <string>

namespace tare::nn {

std::string dotted(const std::string& prefix, const std::string& name);

/// Returns whether `name` matches a shell pattern. A star also matches dots.
bool matches(const std::string& pattern, const std::string& name);
bool matches_any(std::span<const std::string> patterns, const std::string& name);
/// Returns a pattern that matches only `name`.
std::string as_pattern(std::string_view name);

/// Returns `name` with the longest matching prefix replaced. A prefix must be empty or consist of whole
/// dotted components.
std::string renamed(const std::string& name, const std::map<std::string, std::string>& prefixes);

}  // namespace tare::nn
