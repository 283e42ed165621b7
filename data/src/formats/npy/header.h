// The start of an NPY file: a magic string, a version, a length, and that much of a Python dictionary.
//
//   {'descr': '<f4', 'fortran_order': False, 'shape': (60000, 784), }
#pragma once

#include "formats/elements.h"

namespace tare::data {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

struct NpyHeader {
  Encoding encoding;
  Shape shape;
  bool is_fortran = false;  ///< The first axis varies fastest.
  std::size_t bytes = 0;    ///< The size of the header. The elements fill the rest of the file.
};

/// Reads the header of a file of `size` bytes, and checks that the size matches the shape. Errors start with
/// `where`.
NpyHeader read_npy_header(const ReadBytes& read, std::uint64_t size, const std::string& where);

/// Returns a header, padded so that the elements are aligned when it is written at offset `position`.
std::string encode_npy_header(const Shape& shape, DType dtype, std::uint64_t position);

}  // namespace tare::data
