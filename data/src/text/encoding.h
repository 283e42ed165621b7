// Telling text from other files, and turning it into UTF-8.
#pragma once

#include <iconv.h>

#include <string>
#include <string_view>

namespace tare::data {

/// From the first bytes of a file: the encoding of its byte-order mark, else `stated`, else UTF-8. A file
/// that is not text is a FileError.
std::string encoding_of(std::string_view start, const std::string& stated, const std::string& path);

class Decoder {
 public:
  /// An encoding that iconv does not know is a ValueError.
  explicit Decoder(const std::string& encoding);
  ~Decoder();
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  /// Appends `bytes` to `text` as UTF-8. What cannot be decoded becomes 0xFF, which no UTF-8 holds. A
  /// character that is cut short waits for the next call, unless this is the last.
  void decode(std::string_view bytes, bool is_last, std::string& text);

 private:
  iconv_t converter_;
  std::size_t unit_bytes_;
  std::string pending_;
};

}  // namespace tare::data
