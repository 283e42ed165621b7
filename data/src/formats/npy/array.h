// An NPY array that lies uncompressed in memory, as a file of its own or within an NPZ.
#pragma once

#include <memory>

#include "formats/npy/header.h"

namespace tare::data {

/// All the bytes of a file.
struct FileBytes {
  static FileBytes map(const std::string& path);

  std::string where;  ///< Errors start with it.
  std::span<const std::byte> bytes;
  std::shared_ptr<std::byte> mapping = {};  ///< Null if the caller owns the bytes, which must then be copied.
};

/// An array as a data set holds it.
struct Rows {
  Tensor raw;
  /// Converts a batch of raw rows to their values. Null if no conversion is needed.
  std::function<Tensor(const Tensor&)> convert = {};
};

class StoredArray {
 public:
  explicit StoredArray(FileBytes file);

  const NpyHeader& header() const { return header_; }
  /// Returns whether tensor() is a view of the file rather than a copy.
  bool is_viewable() const;
  Tensor tensor() const;
  /// Returns the rows without copying them. The file must be mapped, and the array must not be a scalar.
  Rows rows() const;

 private:
  std::span<const std::byte> elements() const { return file_.bytes.subspan(header_.bytes); }
  Tensor view(const Shape& shape, const Strides& strides, DType dtype) const;

  FileBytes file_;
  NpyHeader header_;
};

/// Reads the elements that follow `header` from a stream.
Tensor read_npy_elements(const ReadBytes& read, const NpyHeader& header, const std::string& where);

}  // namespace tare::data
