// The interface through which the hub client uses libcurl and libcrypto. Loading those libraries takes longer
// than a small program runs, so the implementation is in libtare_hub.so (models/transfer), loaded on demand.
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
  std::map<std::string, std::string> headers;  ///< The keys are in lower case.
  std::string redirect;                        ///< The absolute URL of a redirect's target, or empty.
  /// Why the request did not complete, or empty. It never contains a URL.
  std::string failure;

  /// Returns a header's value, or an empty string if the header is missing.
  std::string header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }
};

/// Receives the next piece of a response's body. It may throw, which aborts the request.
using BodySink = std::function<void(const HttpResponse& response, std::string_view piece)>;

struct HttpRequest {
  std::string url;
  std::vector<std::string> headers;  ///< As "Name: value".
  /// Set for a GET and empty for a HEAD. It is called only if the status is 2xx.
  BodySink sink;
  std::chrono::seconds connect_timeout;
  std::chrono::seconds timeout;  ///< Limits the total time of a HEAD, or how long a GET may stall.
};

/// Keeps its connections open between requests. Not thread-safe.
class HttpSession {
 public:
  virtual ~HttpSession() = default;
  /// Sends one request, and does not follow redirects.
  virtual HttpResponse send(const HttpRequest& request) = 0;
};

enum class HashKind : std::uint8_t { sha1, sha256 };

class Hasher {
 public:
  virtual ~Hasher() = default;
  virtual void update(std::string_view bytes) = 0;
  /// Returns the digest in lower-case hexadecimal.
  virtual std::string finish() = 0;
};

class Transfer {
 public:
  virtual ~Transfer() = default;
  virtual std::unique_ptr<HttpSession> open_session() const = 0;
  virtual std::unique_ptr<Hasher> start_hash(HashKind kind) const = 0;
  /// Returns "scheme://host:port", using the same URL parser that a session connects with. Returns an empty
  /// string unless `url` is a valid HTTP or HTTPS URL.
  virtual std::string origin_of(const std::string& url) const = 0;
};

/// Loads libtare_hub.so on first use.
const Transfer& transfer();

}  // namespace tare::models
