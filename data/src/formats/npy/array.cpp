#include "formats/npy/array.h"

#include <tare/data/npy.h>

#include "files/files.h"
#include "files/host_tensor.h"

namespace tare::data {
namespace {

constexpr std::size_t block_alignment = 256;

/// Reinterprets a contiguous tensor's memory as being in Fortran order, from axis `first` onwards.
Tensor as_fortran(const Tensor& x, int first = 0) {
  TensorSpec spec = spec_of(x);
  std::int64_t stride = 1;
  for (int axis = first; axis < x.rank(); ++axis) {
    spec.strides[axis] = stride;
    stride *= std::max<std::int64_t>(spec.shape[axis], 1);
  }
  return alias(x, spec);
}

}  // namespace

FileBytes FileBytes::map(const std::string& path) {
  const SourceFile file(path);
  const std::shared_ptr<std::byte> mapping = file.map();
  return {path, {mapping.get(), file.size()}, mapping};
}

StoredArray::StoredArray(FileBytes file) : file_(std::move(file)) {
  std::span<const std::byte> rest = file_.bytes;
  const auto read = [&](std::span<std::byte> buffer) {
    std::ranges::copy(rest.first(buffer.size()), buffer.begin());
    rest = rest.subspan(buffer.size());
  };
  header_ = read_npy_header(read, rest.size(), file_.where);
}

bool StoredArray::is_viewable() const {
  return file_.mapping != nullptr && header_.encoding.is_native() &&
         (elements().data() - file_.mapping.get()) % header_.encoding.width == 0;
}

Tensor StoredArray::view(const Shape& shape, const Strides& strides, DType dtype) const {
  const std::size_t position = elements().data() - file_.mapping.get();
  const std::size_t lead = position % block_alignment;
  return borrow({file_.mapping, file_.mapping.get() + (position - lead)}, lead + elements().size(),
                {dtype, shape, strides, static_cast<std::int64_t>(lead / size_of(dtype))});
}

Tensor StoredArray::tensor() const {
  const auto& [encoding, shape, is_fortran, bytes] = header_;
  const Tensor x = is_viewable() ? view(shape, TensorSpec::dense(shape, uint8).strides, encoding.dtype)
                                 : decode_elements(elements(), shape, encoding, file_.where);
  return is_fortran ? as_fortran(x) : x;
}

Rows StoredArray::rows() const {
  if (is_viewable() || elements().empty()) return {tensor()};
  // In either order the elements of a row are evenly spaced, so three axes serve for any rank.
  const std::int64_t count = header_.shape[0], columns = header_.shape.elements() / count;
  const auto width = static_cast<std::int64_t>(header_.encoding.width);
  const Strides strides =
      header_.is_fortran ? Strides{width, count * width, 1} : Strides{columns * width, width, 1};
  const auto convert = [header = header_, where = file_.where](const Tensor& raw) {
    Shape shape = header.shape;
    shape[0] = raw.shape()[0];
    const Tensor dense = raw.contiguous();
    const Tensor x = decode_elements(memory_of(dense), shape, header.encoding, where);
    return header.is_fortran ? as_fortran(x, 1).contiguous() : x;
  };
  return {view({count, columns, width}, strides, uint8), convert};
}

Tensor read_npy_elements(const ReadBytes& read, const NpyHeader& header, const std::string& where) {
  const Tensor x = read_elements(read, header.shape, header.encoding, where);
  return header.is_fortran ? as_fortran(x) : x;
}

Tensor read_npy(const std::string& path) {
  const SourceFile file(path);
  std::uint64_t offset = 0;
  const auto read = [&](std::span<std::byte> buffer) {
    file.read(std::exchange(offset, offset + buffer.size()), buffer);
  };
  return read_npy_elements(read, read_npy_header(read, file.size(), path), path);
}

Tensor decode_npy(std::span<const std::byte> bytes) { return StoredArray({"decode_npy", bytes}).tensor(); }

}  // namespace tare::data
