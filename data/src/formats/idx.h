// An IDX file is two zero bytes, a type code, the rank, a 32-bit extent for each axis, and the elements in
// row-major order. Everything is big-endian.
#pragma once

#include "files/input_file.h"
#include "formats/elements.h"

namespace tare::data {

class IdxFile {
 public:
  /// Reads the header.
  explicit IdxFile(const std::string& path);

  const Shape& shape() const { return shape_; }
  const Encoding& encoding() const { return encoding_; }
  /// Fills `buffer` with the next bytes of the elements.
  void read(std::span<std::byte> buffer);
  /// Checks that nothing follows the elements.
  void finish();

 private:
  std::array<std::uint8_t, 4> read_word();

  std::string path_;
  InputFile file_;
  Encoding encoding_;
  Shape shape_;
  std::size_t bytes_read_ = 0;
};

}  // namespace tare::data
