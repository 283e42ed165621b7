#include "hub/names.h"

#include <fmt/format.h>

#include <algorithm>

namespace tare::models {
namespace {

constexpr auto nowhere = std::string_view::npos;

bool is_name_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '-' ||
         c == '.';
}

bool is_hex(std::string_view text) { return text.find_first_not_of("0123456789abcdef") == nowhere; }

/// Checks the name of an owner or a model. "--" is forbidden because it stands for the slash in the cache.
bool is_name_part(std::string_view part) {
  const auto is_punctuation = [](char c) { return c == '-' || c == '.'; };
  return !part.empty() && part.size() <= 96 && std::ranges::all_of(part, is_name_character) &&
         !is_punctuation(part.front()) && !is_punctuation(part.back()) && part.find("--") == nowhere &&
         part.find("..") == nowhere;
}

bool is_repository_name(std::string_view name) {
  const std::size_t slash = name.find('/');
  return is_name_part(name.substr(0, slash)) && (slash == nowhere || is_name_part(name.substr(slash + 1)));
}

}  // namespace

std::optional<HubName> parse_hub_name(std::string_view text) {
  const std::size_t at = text.find('@');
  HubName name{.repository = std::string(text.substr(0, at)),
               .revision = std::string(at == nowhere ? "main" : text.substr(at + 1))};
  if (!is_repository_name(name.repository) || !stays_inside(name.revision)) return std::nullopt;
  return name;
}

bool stays_inside(std::string_view path) {
  const auto is_barred = [](unsigned char c) { return c < ' ' || c == 0x7f || c == '\\'; };
  // With a slash added at each end, every component lies between two slashes. An absolute path then has an
  // empty component.
  const std::string framed = fmt::format("/{}/", path);
  return std::ranges::none_of(path, is_barred) && framed.find("//") == nowhere &&
         framed.find("/./") == nowhere && framed.find("/../") == nowhere;
}

bool is_sha1(std::string_view text) { return text.size() == 40 && is_hex(text); }
bool is_sha256(std::string_view text) { return text.size() == 64 && is_hex(text); }

std::string percent_encoded(std::string_view text, std::string_view keep) {
  std::string encoded;
  for (const char c : text) {
    if (is_name_character(c) || keep.find(c) != nowhere) {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return encoded;
}

}  // namespace tare::models
