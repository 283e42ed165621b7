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
  std::size_t bytes = 0;    ///< Of the header itself. The elements fill the rest of the file.
};

/// From a file of `size` bytes, which must hold exactly what it says. An error starts with `where`.
NpyHeader read_npy_header(const ReadBytes& read, std::uint64_t size, const std::string& where);

/// Padded so that the elements are aligned if it is written at `position`.
std::string encode_npy_header(const Shape& shape, DType dtype, std::uint64_t position);

}  // namespace tare::data
