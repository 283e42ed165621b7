// The functions that implement the Transfer interface.
#pragma once

#include "hub/transfer.h"

namespace tare::models {

std::unique_ptr<HttpSession> open_curl_session();
std::string curl_origin_of(const std::string& url);
std::unique_ptr<Hasher> start_openssl_hash(HashKind kind);

}  // namespace tare::models
