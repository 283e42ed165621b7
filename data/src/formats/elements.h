// Converts numbers from their encoding in a file to tensors.
#pragma once

#include <tare/core/tensor.h>

#include <functional>

namespace tare::data {

struct Encoding {
  DType dtype = uint8;    ///< The type of the resulting tensor.
  std::size_t width = 1;  ///< Bytes per element in the file. Integers may be narrower than `dtype`.
  bool is_big_endian = false;
  bool is_unsigned = false;  ///< For int32 and int64: the stored integers are unsigned.

  /// Returns whether the stored bytes can be used without conversion. Booleans never can, because kernels
  /// rely on their being 0 or 1.
  bool is_native() const {
    return width == size_of(dtype) && (!is_big_endian || width == 1) && !is_unsigned && dtype != boolean;
  }
};

/// Returns a new host tensor decoded from `stored`, which need not be aligned. Errors start with `where`.
Tensor decode_elements(std::span<const std::byte> stored, const Shape& shape, const Encoding& encoding,
                       const std::string& where);

/// Fills the buffer with the next bytes of a file, or throws.
using ReadBytes = std::function<void(std::span<std::byte>)>;

/// Works like decode_elements(), but reads from a stream in small pieces.
Tensor read_elements(const ReadBytes& read, const Shape& shape, const Encoding& encoding,
                     const std::string& where);

/// Returns the stored size of an array in bytes, or nullopt if no tensor could be that large.
std::optional<std::size_t> stored_bytes(const Shape& shape, const Encoding& encoding);

}  // namespace tare::data
