// The dotted names of layers and parameters, and the patterns and prefixes that pick among them.
#pragma once

#include <map>
#include <span>
#include <string>

namespace tare::nn {

std::string dotted(const std::string& prefix, const std::string& name);

/// By the shell's rules, in which a star also matches dots.
bool matches(const std::string& pattern, const std::string& name);
bool matches_any(std::span<const std::string> patterns, const std::string& name);
/// The pattern that matches only `name`.
std::string as_pattern(std::string_view name);

/// A prefix is whole parts of the name, or empty. The longest that fits is replaced.
std::string renamed(const std::string& name, const std::map<std::string, std::string>& prefixes);

}  // namespace tare::nn
