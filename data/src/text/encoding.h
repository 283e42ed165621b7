// Distinguishes text from other files, and converts it to UTF-8.
#pragma once

#include <iconv.h>

#include <string>
#include <string_view>

namespace tare::data {

/// Returns the encoding of a file that begins with `start`: the one in its byte-order mark, or else `stated`,
/// or else UTF-8. Throws a FileError if the file is not text.
std::string encoding_of(std::string_view start, const std::string& stated, const std::string& path);

class Decoder {
 public:
  /// Throws a ValueError if iconv does not know the encoding.
  explicit Decoder(const std::string& encoding);
  ~Decoder();
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  /// Appends `bytes` to `text` as UTF-8. Undecodable input becomes the byte 0xFF, which is never valid in
  /// UTF-8. An incomplete last character is kept for the next call, unless `is_last` is set.
  void decode(std::string_view bytes, bool is_last, std::string& text);

 private:
  iconv_t converter_;
  std::size_t unit_bytes_;
  std::string pending_;
};

}  // namespace tare::data
