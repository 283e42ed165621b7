// The shape of a tensor: the extent (size) of each axis, outermost first.
//
//   Shape s{128, 28, 28, 1};   // s.rank() == 4, s[-1] == 1, s.elements() == 100352
#pragma once

#include <tare/core/visibility.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <string>
#include <vector>

namespace tare {

/// A list of up to 8 extents, one for each axis of a tensor. A scalar has an empty shape.
class TARE_API Shape {
 public:
  static constexpr int max_rank = 8;  ///< The most axes that a tensor can have.

  Shape() = default;
  Shape(std::initializer_list<std::int64_t> extents) : Shape(std::span(extents.begin(), extents.size())) {}
  Shape(const std::vector<std::int64_t>& extents) : Shape(std::span(extents)) {}
  explicit Shape(std::span<const std::int64_t> extents);

  /// Returns the number of axes.
  int rank() const { return rank_; }
  /// Returns the product of the extents, which is 1 for a scalar.
  std::int64_t elements() const;

  /// Returns the extent of `axis`. A negative axis counts from the end. Throws a ShapeError if there is no
  /// such axis.
  std::int64_t operator[](int axis) const { return extents_[position(axis)]; }
  std::int64_t& operator[](int axis) { return extents_[position(axis)]; }
  const std::int64_t* begin() const { return extents_.data(); }
  const std::int64_t* end() const { return extents_.data() + rank_; }

  /// Returns the extents of the axes from `first` up to, but not including, `last`. Neither may be negative.
  Shape slice(int first, int last) const;
  /// Appends an axis.
  void push_back(std::int64_t extent) { insert(rank_, extent); }
  /// Inserts an axis at position `axis`, which must be from 0 to rank().
  void insert(int axis, std::int64_t extent);
  /// Removes an axis. A negative axis counts from the end.
  void erase(int axis);

  friend bool operator==(const Shape& a, const Shape& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  int position(int axis) const {
    if (axis < -rank_ || axis >= rank_) reject(axis);
    return axis < 0 ? axis + rank_ : axis;
  }
  [[noreturn]] void reject(int axis) const;

  std::array<std::int64_t, max_rank> extents_{};
  int rank_ = 0;
};

/// For each axis, the distance in elements from one entry to the next.
using Strides = Shape;

/// Returns a shape with the axes of `a` followed by the axes of `b`.
TARE_API Shape join(const Shape& a, const Shape& b);

/// Formats a shape as in "[128, 28, 28, 1]".
TARE_API std::string to_string(const Shape& shape);
TARE_API std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace tare
