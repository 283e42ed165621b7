#include "hub/settings.h"

#include <pwd.h>
#include <strings.h>
#include <tare/data/files.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>

#include "basics/errors.h"

namespace tare::models {
namespace {

using VariableNames = std::initializer_list<const char*>;

/// Returns the value of the first of these variables that is set and not empty.
std::optional<std::string> variable(VariableNames names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return std::nullopt;
}

bool is_switched_on(VariableNames names) {
  const std::string value = variable(names).value_or("");
  return std::ranges::any_of(std::array{"1", "on", "yes", "true"},
                             [&](const char* yes) { return strcasecmp(value.c_str(), yes) == 0; });
}

std::chrono::seconds timeout_in(const char* name) {
  constexpr long usual = 10;
  constexpr long day = 24 * 60 * 60;  // People write huge numbers for "never", and libcurl refuses those.
  const long seconds = std::strtol(variable({name}).value_or("").c_str(), nullptr, 10);
  return std::chrono::seconds(seconds > 0 ? std::min(seconds, day) : usual);
}

std::filesystem::path user_home() {
  if (const auto home = variable({"HOME"})) return *home;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> strings{};
  getpwuid_r(getuid(), &entry, strings.data(), strings.size(), &found);
  if (found == nullptr) refuse<FileError>("cannot find a home folder for the model cache; set HF_HOME");
  return entry.pw_dir;
}

std::optional<std::filesystem::path> path_in(VariableNames names) {
  const auto value = variable(names);
  if (!value) return std::nullopt;
  if (*value == "~" || value->starts_with("~/")) return user_home().concat(value->substr(1));
  return std::filesystem::absolute(*value);
}

std::filesystem::path hf_home() {
  if (const auto home = path_in({"HF_HOME"})) return *home;
  const auto caches = path_in({"XDG_CACHE_HOME"});
  return (caches ? *caches : user_home() / ".cache") / "huggingface";
}

std::string without_credentials(std::string url) {
  const std::size_t at = url.rfind('@');
  if (at == std::string::npos) return url;
  const std::size_t scheme_end = url.find("://");
  const std::size_t start = scheme_end < at ? scheme_end + 3 : 0;
  return url.erase(start, at + 1 - start);
}

/// Returns the token that `hf auth login` saved.
std::string saved_token() {
  const auto chosen = path_in({"HF_TOKEN_PATH"});
  const std::filesystem::path path = chosen ? *chosen : hf_home() / "token";
  // In a shared HF_HOME, the file may belong to another user and be unreadable.
  return access(path.c_str(), R_OK) == 0 ? data::read_file(path) : "";
}

}  // namespace

HubSettings read_hub_settings() {
  std::string endpoint = variable({"HF_ENDPOINT"}).value_or("https://huggingface.co");
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  const auto cache = path_in({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"});
  return {.endpoint = endpoint,
          .shown_endpoint = without_credentials(endpoint),
          .cache = cache ? *cache : hf_home() / "hub",
          .offline = is_switched_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}),
          .shows_progress = !is_switched_on({"HF_HUB_DISABLE_PROGRESS_BARS"}),
          .metadata_timeout = timeout_in("HF_HUB_ETAG_TIMEOUT"),
          .download_timeout = timeout_in("HF_HUB_DOWNLOAD_TIMEOUT")};
}

std::string read_hub_token() {
  if (is_switched_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return "";
  const auto given = variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  std::string token = given ? *given : saved_token();
  constexpr const char* blanks = " \t\r\n";
  token.erase(token.find_last_not_of(blanks) + 1);
  token.erase(0, token.find_first_not_of(blanks));
  if (!std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) {
    refuse<FileError>("the token in {} contains a space, a line break or another invalid character",
                      given ? "HF_TOKEN" : "the token file");
  }
  return token;
}

}  // namespace tare::models
