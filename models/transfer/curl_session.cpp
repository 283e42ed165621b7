// HttpSession, implemented with libcurl.
#include <curl/curl.h>

#include <cstdlib>
#include <exception>
#include <new>
#include <system_error>

#include "parts.h"

namespace tare::models {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

std::string lower_case(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

std::string trimmed(std::string text) {
  constexpr const char* blanks = " \t\r\n";
  text.erase(text.find_last_not_of(blanks) + 1);
  return text.erase(0, text.find_first_not_of(blanks));
}

/// The state of one request, which libcurl's callbacks update.
struct Exchange {
  CURL* curl;
  const BodySink& sink;
  HttpResponse response;
  std::exception_ptr thrown;  // Stored and rethrown later, since an exception must not unwind through C.

  void take_header(std::string_view line) {
    if (line.starts_with("HTTP/")) {  // Discard the headers of any interim response.
      response.headers.clear();
      curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
    } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      response.headers[lower_case(std::string(line.substr(0, colon)))] =
          trimmed(std::string(line.substr(colon + 1)));
    }
  }

  void take_body(std::string_view piece) {
    if (response.status / 100 == 2) sink(response, piece);
  }

  template <void (Exchange::*take)(std::string_view)>
  static std::size_t callback(char* bytes, std::size_t /*one*/, std::size_t size, void* self) {
    auto& exchange = *static_cast<Exchange*>(self);
    try {
      (exchange.*take)({bytes, size});
      return size;
    } catch (...) {
      exchange.thrown = std::current_exception();
      return 0;
    }
  }
};

Owned<curl_slist> header_list(const std::vector<std::string>& headers) {
  curl_slist* list = nullptr;
  for (const std::string& header : headers) list = curl_slist_append(list, header.c_str());
  return {list, curl_slist_free_all};
}

class CurlSession final : public HttpSession {
 public:
  CurlSession() {
    if (!curl_) throw std::bad_alloc();
  }

  HttpResponse send(const HttpRequest& request) override {
    Exchange exchange{.curl = curl_.get(), .sink = request.sink, .response = {}, .thrown = {}};
    const Owned<curl_slist> headers = header_list(request.headers);
    configure(request);
    set(CURLOPT_HTTPHEADER, headers.get());
    set(CURLOPT_HEADERFUNCTION, &Exchange::callback<&Exchange::take_header>);
    set(CURLOPT_HEADERDATA, &exchange);
    set(CURLOPT_WRITEFUNCTION, &Exchange::callback<&Exchange::take_body>);
    set(CURLOPT_WRITEDATA, &exchange);

    const CURLcode result = curl_easy_perform(curl_.get());
    if (result != CURLE_OK) exchange.response.failure = describe(result);
    if (const char* url = info<char*>(CURLINFO_REDIRECT_URL)) exchange.response.redirect = url;
    curl_easy_reset(curl_.get());  // This clears the options, but keeps the connections.
    if (exchange.thrown) std::rethrow_exception(exchange.thrown);
    return std::move(exchange.response);
  }

 private:
  template <class T>
  void set(CURLoption option, T value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  template <class T>
  T info(CURLINFO what) const {
    T value{};
    curl_easy_getinfo(curl_.get(), what, &value);
    return value;
  }

  void configure(const HttpRequest& request) {
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_USERAGENT, "tare");
    set(CURLOPT_NOSIGNAL, 1L);  // Leave the program's signal handlers alone.
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(CURLOPT_CONNECTTIMEOUT, long{request.connect_timeout.count()});
    if (request.sink) {
      set(CURLOPT_BUFFERSIZE, 1L << 18);
      set(CURLOPT_LOW_SPEED_LIMIT, 1L);
      set(CURLOPT_LOW_SPEED_TIME, long{request.timeout.count()});
    } else {
      set(CURLOPT_NOBODY, 1L);
      set(CURLOPT_TIMEOUT, long{request.timeout.count()});
    }
    // The curl program reads these variables, but libcurl does not. The last variable that is set wins.
    set_from_variable(CURLOPT_CAPATH, "SSL_CERT_DIR");
    for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"})
      set_from_variable(CURLOPT_CAINFO, name);
  }

  void set_from_variable(CURLoption option, const char* name) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') set(option, value);
  }

  /// Describes a failure without using libcurl's error buffer, which may quote a signed URL or the server.
  std::string describe(CURLcode result) const {
    const auto error = static_cast<int>(info<long>(CURLINFO_OS_ERRNO));
    if (result == CURLE_COULDNT_CONNECT && error != 0) return std::generic_category().message(error);
    if (result == CURLE_PARTIAL_FILE) return "the connection closed early";
    return curl_easy_strerror(result);
  }

  Owned<CURL> curl_{curl_easy_init(), curl_easy_cleanup};
};

std::string part_of(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url, part, &text, CURLU_DEFAULT_PORT);
  const Owned<void> owner(text, curl_free);
  return text != nullptr ? lower_case(text) : "";
}

}  // namespace

std::unique_ptr<HttpSession> open_curl_session() { return std::make_unique<CurlSession>(); }

std::string curl_origin_of(const std::string& url) {
  const Owned<CURLU> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
  const std::string scheme = part_of(parsed.get(), CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return "";
  return scheme + "://" + part_of(parsed.get(), CURLUPART_HOST) + ":" + part_of(parsed.get(), CURLUPART_PORT);
}

}  // namespace tare::models
