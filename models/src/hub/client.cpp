#include "hub/client.h"

#include <fmt/format.h>

#include <charconv>

#include "hub/digests.h"
#include "hub/hub_error.h"
#include "hub/names.h"

namespace tare::models {
namespace {

constexpr int max_redirects = 10;
constexpr std::chrono::seconds usual_connect_timeout(15);
constexpr std::chrono::seconds brief_connect_timeout(3);

bool is_success(const HttpResponse& response) { return response.status / 100 == 2; }

bool is_refusal(const HttpResponse& response) {
  return response.status == 401 || response.status == 403 || response.status == 404;
}

/// Prefers x-linked-etag, which describes the file itself. The plain ETag may describe only a redirect.
std::string etag_of(const HttpResponse& response) {
  std::string etag = response.header("x-linked-etag");
  if (etag.empty()) etag = response.header("etag");
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return etag;
}

std::optional<std::uint64_t> size_of(const HttpResponse& response) {
  std::string text = response.header("x-linked-size");
  if (text.empty() && is_success(response)) text = response.header("content-length");
  std::uint64_t size = 0;
  std::from_chars(text.data(), text.data() + text.size(), size);
  // Some servers report a length of zero for every HEAD request.
  return size > 0 ? std::optional(size) : std::nullopt;
}

bool says_no_such_file(const HttpResponse& response) {
  const std::string code = response.header("x-error-code");
  return response.status == 404 && (code.empty() || code == "EntryNotFound");
}

void check_redirect(const std::string& from, const std::string& to) {
  const std::string target = transfer().origin_of(to);
  if (target.empty()) throw HubError("the server redirects to something other than HTTP or HTTPS");
  if (transfer().origin_of(from).starts_with("https:") && !target.starts_with("https:")) {
    throw HubError("the server redirects from HTTPS to plain HTTP");
  }
}

}  // namespace

HubClient::HubClient(HubSettings settings, std::string repository)
    : settings_(std::move(settings)),
      repository_(std::move(repository)),
      token_(read_hub_token()),
      origin_(transfer().origin_of(settings_.endpoint)),
      session_(transfer().open_session()) {
  if (origin_.empty()) {
    throw HubError(fmt::format("HF_ENDPOINT is {:?}, which is not an http:// or https:// URL",
                               settings_.shown_endpoint));
  }
}

RemoteFile HubClient::head(const std::string& revision, const std::string& file, bool has_fallback) {
  const std::string url = fmt::format("{}/{}/resolve/{}/{}", settings_.endpoint, repository_,
                                      percent_encoded(revision), percent_encoded(file, "/"));
  if (has_fallback) return head_once(url, brief_connect_timeout);
  for (int attempt = 1;; ++attempt) {
    try {
      return head_once(url, usual_connect_timeout);
    } catch (const TransientError&) {
      if (attempt == hub_attempts) throw;
      back_off(attempt);
    }
  }
}

RemoteFile HubClient::head_once(const std::string& url, std::chrono::seconds connect_timeout) {
  const HttpResponse response = follow_redirects({.url = url,
                                                  .headers = {},
                                                  .sink = {},
                                                  .connect_timeout = connect_timeout,
                                                  .timeout = settings_.metadata_timeout});
  const bool exists = is_success(response) || !response.redirect.empty();
  if (!exists && !says_no_such_file(response)) fail(response);
  const std::string commit = response.header("x-repo-commit");
  return {.url = url,
          .exists = exists,
          .commit = is_sha1(commit) ? commit : "",
          .etag = etag_of(response),
          .size = size_of(response)};
}

void HubClient::get(const RemoteFile& file, std::uint64_t offset, const BodySink& sink) {
  HttpRequest request{.url = file.url,
                      .headers = {},
                      .sink = sink,
                      .connect_timeout = usual_connect_timeout,
                      .timeout = settings_.download_timeout};
  if (offset > 0) request.headers.push_back(fmt::format("Range: bytes={}-", offset));
  const HttpResponse response = follow_redirects(std::move(request));
  const bool is_past_the_end = offset > 0 && response.status == 416;
  if (!is_success(response) && !is_past_the_end) fail(response);
}

HttpResponse HubClient::follow_redirects(HttpRequest request) {
  std::map<std::string, std::string> from_hub;  // The hub's storage server does not repeat these headers.
  for (int hop = 0; hop <= max_redirects; ++hop) {
    HttpResponse response = send(request);
    // A storage server may have lost the file or rejected the URL's signature. Its refusal does not mean that
    // the model is missing.
    if (!from_hub.empty() && is_refusal(response) && response.header("x-error-code").empty()) {
      throw TransientError(fmt::format("the hub's storage at {} answered with HTTP {}",
                                       transfer().origin_of(request.url), response.status));
    }
    for (const char* name : {"x-repo-commit", "x-linked-etag", "x-linked-size"}) {
      if (response.headers.contains(name)) from_hub.emplace(name, response.header(name));
    }
    response.headers.insert(from_hub.begin(), from_hub.end());
    if (response.redirect.empty()) return response;
    // The hub's redirect already has all the metadata that a HEAD request needs, so skip the next request.
    if (!request.sink && is_digest(etag_of(response))) return response;
    check_redirect(request.url, response.redirect);
    request.url = response.redirect;
  }
  throw HubError(fmt::format("the server redirects more than {} times", max_redirects));
}

/// This is the only function that sends the token. It checks the origin again after every redirect.
HttpResponse HubClient::send(HttpRequest request) {
  const std::string origin = transfer().origin_of(request.url);
  if (origin == origin_ && !token_.empty()) request.headers.push_back("Authorization: Bearer " + token_);
  // Sizes and ranges must refer to the uncompressed file.
  request.headers.emplace_back("Accept-Encoding: identity");
  HttpResponse response = session_->send(request);
  if (response.failure.empty()) return response;
  if (is_success(response)) throw TransientError(response.failure);
  throw TransientError(fmt::format("the hub could not be reached at {} ({})", origin, response.failure));
}

void HubClient::fail(const HttpResponse& response) const {
  const long status = response.status;
  const std::string code = response.header("x-error-code");
  if (code == "RevisionNotFound") throw HubError("the model has no such branch, tag or commit");
  if (code == "GatedRepo") {
    throw HubError(fmt::format("the model is gated; ask for access at {}/{}, and {}",
                               settings_.shown_endpoint, repository_, token_advice()));
  }
  if (is_refusal(response)) fail_as_unknown(status);
  if (status == 408 || status == 429 || status >= 500) {
    throw TransientError(fmt::format("the hub could not be reached at {} (HTTP {})", origin_, status));
  }
  throw HubError(
      fmt::format("{} answered with the unexpected status HTTP {}", settings_.shown_endpoint, status));
}

void HubClient::fail_as_unknown(long status) const {
  throw HubError(
      fmt::format("the model is not a folder, and it does not exist at {} or is private or gated (HTTP {}); "
                  "check the name, or {}",
                  settings_.shown_endpoint, status, token_advice()));
}

std::string HubClient::token_advice() const {
  return token_.empty() ? "set HF_TOKEN to a token that has access to the model"
                        : "check that the token that was sent (HF_TOKEN, or the saved one) is valid and has "
                          "access to the model";
}

}  // namespace tare::models
