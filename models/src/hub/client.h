// The hub's protocol: HEAD and GET of /<repository>/resolve/<revision>/<file>. A failure is a HubError.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "hub/settings.h"
#include "hub/transfer.h"

namespace tare::models {

/// What the hub says of a file.
struct RemoteFile {
  std::string url;  ///< On the endpoint. Never for messages.
  bool exists = false;
  std::string commit;  ///< A valid hash, or empty if the server names none.
  std::string etag;    ///< Without quotes, and otherwise unchecked. The hub's are digests of the content.
  std::optional<std::uint64_t> size;
};

class HubClient {
 public:
  HubClient(HubSettings settings, std::string repository);

  /// With `has_fallback`, it tries only once and does not wait long for a connection.
  RemoteFile head(const std::string& revision, const std::string& file, bool has_fallback = false);
  /// Asks for the bytes from `offset` on. The sink gets those, with status 206, or else all of them. It gets
  /// none if there are none.
  void get(const RemoteFile& file, std::uint64_t offset, const BodySink& sink);

  /// For a model that the hub denies having, which is also what it does with private ones.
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
