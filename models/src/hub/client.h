// A client for the hub's protocol, which is HEAD and GET of /<repository>/resolve/<revision>/<file>. Failures
// throw a HubError.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "hub/settings.h"
#include "hub/transfer.h"

namespace tare::models {

/// The hub's metadata for a file.
struct RemoteFile {
  std::string url;  ///< The URL on the endpoint. It may hold a password, so never put it in a message.
  bool exists = false;
  std::string commit;  ///< A valid hash, or empty if the server names none.
  /// The ETag without its quotes, not validated. On the real hub it is a digest of the content.
  std::string etag;
  std::optional<std::uint64_t> size;
};

class HubClient {
 public:
  HubClient(HubSettings settings, std::string repository);

  /// Fetches a file's metadata. If the caller `has_fallback` in the cache, this tries only once and uses a
  /// short connection timeout.
  RemoteFile head(const std::string& revision, const std::string& file, bool has_fallback = false);
  /// Downloads the file from `offset` onwards. With status 206 the sink receives the requested range, and
  /// otherwise the whole file. The sink is not called if no bytes remain.
  void get(const RemoteFile& file, std::uint64_t offset, const BodySink& sink);

  /// Throws the error for a model that the hub reports as missing. The hub reports private models that way
  /// too.
  [[noreturn]] void fail_as_unknown(long status) const;

 private:
  RemoteFile head_once(const std::string& url, std::chrono::seconds connect_timeout);
  HttpResponse follow_redirects(HttpRequest request);
  HttpResponse send(HttpRequest request);
  [[noreturn]] void fail(const HttpResponse& response) const;
  std::string token_advice() const;

  HubSettings settings_;
  std::string repository_;
  std::string token_;
  std::string origin_;
  std::unique_ptr<HttpSession> session_;
};

}  // namespace tare::models
