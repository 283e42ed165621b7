// Implements Shape and TensorSpec, and formats shapes, types and scalars.
#include <tare/core/op.h>

#include <array>
#include <ostream>

#include "base/fail.h"

namespace tare {

Shape::Shape(std::span<const std::int64_t> extents) {
  if (extents.size() > max_rank)
    fail<ShapeError>("a shape has at most {} axes, got {}", max_rank, extents.size());
  std::ranges::copy(extents, extents_.begin());
  rank_ = static_cast<int>(extents.size());
}

std::int64_t Shape::elements() const {
  std::int64_t product = 1;
  for (const std::int64_t extent : *this) {
    if (__builtin_mul_overflow(product, extent, &product))
      fail<ShapeError>("the shape {} is too large", *this);
  }
  return product;
}

Shape Shape::slice(int first, int last) const {
  if (first < 0 || first > last || last > rank_)
    fail<ShapeError>("{} has no axes {} to {}", *this, first, last);
  return Shape(std::span(begin() + first, begin() + last));
}

void Shape::insert(int axis, std::int64_t extent) {
  if (rank_ == max_rank)
    fail<ShapeError>("cannot add an axis: a shape has at most {} axes, and {} already has that many",
                     max_rank, *this);
  if (axis < 0 || axis > rank_) reject(axis);
  for (int i = rank_++; i > axis; --i) extents_[i] = extents_[i - 1];
  extents_[axis] = extent;
}

void Shape::erase(int axis) {
  for (int i = position(axis) + 1; i < rank_; ++i) extents_[i - 1] = extents_[i];
  --rank_;
}

void Shape::reject(int axis) const { fail<ShapeError>("the shape {} has no axis {}", *this, axis); }

Shape join(const Shape& a, const Shape& b) {
  Shape both = a;
  for (const std::int64_t extent : b) both.push_back(extent);
  return both;
}

TensorSpec TensorSpec::dense(const Shape& shape, DType dtype) {
  TensorSpec spec{dtype, shape, shape};
  std::int64_t stride = 1;
  for (int axis = shape.rank(); axis-- > 0;) {
    if (shape[axis] < 0) fail<ShapeError>("the shape {} has a negative extent", shape);
    spec.strides[axis] = stride;
    if (__builtin_mul_overflow(stride, std::max<std::int64_t>(shape[axis], 1), &stride) ||
        stride >> 59U != 0) {
      fail<ShapeError>("the shape {} is too large", shape);
    }
  }
  return spec;
}

bool TensorSpec::is_contiguous() const {
  std::int64_t expected = 1;
  for (int axis = shape.rank(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != expected) return shape.elements() == 0;
    expected *= shape[axis];
  }
  return true;
}

std::size_t TensorSpec::alignment() const {
  const std::size_t address = (static_cast<std::size_t>(offset) * size_of(dtype)) | 16U;
  return address & -address;
}

std::string to_string(const Shape& shape) {
  std::string list;
  for (const std::int64_t extent : shape) list += (list.empty() ? "" : ", ") + std::to_string(extent);
  return text("[{}]", list);
}

std::string to_string(DType dtype) {
  constexpr std::array names = {"float32", "float64", "bfloat16", "float16",
                                "int32",   "int64",   "uint8",    "bool"};
  return names.at(static_cast<std::size_t>(dtype));
}

std::string to_string(Scalar value) {
  if (value.kind() == Scalar::Kind::floating) return text("{}", value.as<double>());
  return text("{}", value.as<std::int64_t>());
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }
std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

}  // namespace tare
