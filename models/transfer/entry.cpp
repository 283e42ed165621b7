// The entry point of libtare_hub.so, which hub/transfer.cpp looks up.
#include <curl/curl.h>

#include "parts.h"

namespace tare::models {
namespace {

class LibraryTransfer final : public Transfer {
 public:
  LibraryTransfer() { curl_global_init(CURL_GLOBAL_DEFAULT); }

  std::unique_ptr<HttpSession> open_session() const override { return open_curl_session(); }
  std::unique_ptr<Hasher> start_hash(HashKind kind) const override { return start_openssl_hash(kind); }
  std::string origin_of(const std::string& url) const override { return curl_origin_of(url); }
};

}  // namespace

extern "C" [[gnu::visibility("default")]] const Transfer* tare_transfer() {
  static const Transfer* instance = new LibraryTransfer;
  return instance;
}

}  // namespace tare::models
