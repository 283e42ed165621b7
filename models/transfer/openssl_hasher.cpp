// Hasher, implemented with OpenSSL's libcrypto.
#include <openssl/evp.h>

#include <array>
#include <span>

#include "hub/hub_error.h"
#include "parts.h"

namespace tare::models {
namespace {

class OpenSslHasher final : public Hasher {
 public:
  explicit OpenSslHasher(const EVP_MD* algorithm) {
    if (!context_ || EVP_DigestInit_ex(context_.get(), algorithm, nullptr) != 1) {
      throw HubError("OpenSSL cannot compute the checksums of downloads");
    }
  }

  void update(std::string_view bytes) override {
    EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
  }

  std::string finish() override {
    std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
    unsigned size = 0;
    EVP_DigestFinal_ex(context_.get(), digest.data(), &size);
    constexpr std::string_view digits = "0123456789abcdef";
    std::string hex;
    for (const unsigned char byte : std::span(digest).first(size))
      hex += {digits[byte / 16], digits[byte % 16]};
    return hex;
  }

 private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

}  // namespace

std::unique_ptr<Hasher> start_openssl_hash(HashKind kind) {
  return std::make_unique<OpenSslHasher>(kind == HashKind::sha1 ? EVP_sha1() : EVP_sha256());
}

}  // namespace tare::models
