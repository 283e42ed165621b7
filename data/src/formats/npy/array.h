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
  std::shared_ptr<std::byte> mapping = {};  ///< Null if the bytes are the caller's, so must be copied.
};

/// An array as a data set holds it.
struct Rows {
  Tensor raw;
  /// From a batch of raw rows to their values. Empty if they are that already.
  std::function<Tensor(const Tensor&)> convert = {};
};

class StoredArray {
 public:
  explicit StoredArray(FileBytes file);

  const NpyHeader& header() const { return header_; }
  /// Whether tensor() shows the file's own bytes.
  bool is_viewable() const;
  Tensor tensor() const;
  /// Copies nothing. The file must be mapped, and the array have an axis.
  Rows rows() const;

 private:
  std::span<const std::byte> elements() const { return file_.bytes.subspan(header_.bytes); }
  Tensor view(const Shape& shape, const Strides& strides, DType dtype) const;

  FileBytes file_;
  NpyHeader header_;
};

/// The elements after `header`, from a stream.
Tensor read_npy_elements(const ReadBytes& read, const NpyHeader& header, const std::string& where);

}  // namespace tare::data
