// Numbers as files store them, and their way into tensors.
#pragma once

#include <tare/core/tensor.h>

#include <functional>

namespace tare::data {

struct Encoding {
  DType dtype = uint8;    ///< What they become.
  std::size_t width = 1;  ///< Bytes for each in the file. Integers may be narrower than `dtype`.
  bool is_big_endian = false;
  bool is_unsigned = false;  ///< Of int32 and int64: they were stored without a sign.

  /// Whether any stored bytes are already the elements of a tensor. Kernels rely on a bool being 0 or 1.
  bool is_native() const {
    return width == size_of(dtype) && (!is_big_endian || width == 1) && !is_unsigned && dtype != boolean;
  }
};

/// A new host tensor from `stored`, which need not be aligned. An error starts with `where`.
Tensor decode_elements(std::span<const std::byte> stored, const Shape& shape, const Encoding& encoding,
                       const std::string& where);

/// Fills the buffer with the next bytes of a file, or throws.
using ReadBytes = std::function<void(std::span<std::byte>)>;

/// The same from a stream, of which it holds only a small part at a time.
Tensor read_elements(const ReadBytes& read, const Shape& shape, const Encoding& encoding,
                     const std::string& where);

/// The bytes that `shape` takes, or nothing if no tensor could be that large.
std::optional<std::size_t> stored_bytes(const Shape& shape, const Encoding& encoding);

}  // namespace tare::data
