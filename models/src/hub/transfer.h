// What the hub's client needs of libcurl and libcrypto. They take longer to load than a small program takes
// to run, so they are behind this interface, in libtare_hub.so (models/transfer).
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tare::models {

struct HttpResponse {
  long status = 0;
  std::map<std::string, std::string> headers;  ///< By their names in lower case.
  std::string redirect;                        ///< As an absolute URL. Empty unless this is a redirect.
  std::string failure;                         ///< Why the exchange did not complete. It quotes no URL.

  /// Empty if there is none.
  std::string header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }
};

/// Takes the next piece of a body. It may throw, which ends the exchange.
using BodySink = std::function<void(const HttpResponse& response, std::string_view piece)>;

struct HttpRequest {
  std::string url;
  std::vector<std::string> headers;  ///< As "Name: value".
  BodySink sink;                     ///< For a GET, and called only if its status is 2xx. Empty for a HEAD.
  std::chrono::seconds connect_timeout;
  std::chrono::seconds timeout;  ///< For the whole of a HEAD, or for a silence within a GET.
};

/// Keeps its connections open between requests. For one thread at a time.
class HttpSession {
 public:
  virtual ~HttpSession() = default;
  /// Follows no redirect.
  virtual HttpResponse send(const HttpRequest& request) = 0;
};

enum class HashKind : std::uint8_t { sha1, sha256 };

class Hasher {
 public:
  virtual ~Hasher() = default;
  virtual void update(std::string_view bytes) = 0;
  /// In lower-case hex.
  virtual std::string finish() = 0;
};

class Transfer {
 public:
  virtual ~Transfer() = default;
  virtual std::unique_ptr<HttpSession> open_session() const = 0;
  virtual std::unique_ptr<Hasher> start_hash(HashKind kind) const = 0;
  /// "scheme://host:port", by the parser that decides where a session connects. Empty unless the URL is a
  /// valid one of HTTP or HTTPS.
  virtual std::string origin_of(const std::string& url) const = 0;
};

/// Loads the library on first use.
const Transfer& transfer();

}  // namespace tare::models
