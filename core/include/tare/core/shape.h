// The extents of a tensor, outermost first. Negative positions count from the end:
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

class TARE_API Shape {
 public:
  static constexpr int max_rank = 8;

  Shape() = default;
  Shape(std::initializer_list<std::int64_t> extents) : Shape(std::span(extents.begin(), extents.size())) {}
  Shape(const std::vector<std::int64_t>& extents) : Shape(std::span(extents)) {}
  explicit Shape(std::span<const std::int64_t> extents);

  int rank() const { return rank_; }
  /// The product of the extents: 1 for a scalar.
  std::int64_t elements() const;

  std::int64_t operator[](int axis) const { return extents_[position(axis)]; }
  std::int64_t& operator[](int axis) { return extents_[position(axis)]; }
  const std::int64_t* begin() const { return extents_.data(); }
  const std::int64_t* end() const { return extents_.data() + rank_; }

  /// Axes `first` up to, but not including, `last`.
  Shape slice(int first, int last) const;
  void push_back(std::int64_t extent) { insert(rank_, extent); }
  void insert(int axis, std::int64_t extent);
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

/// The axes of `a`, then those of `b`.
TARE_API Shape join(const Shape& a, const Shape& b);

TARE_API std::string to_string(const Shape& shape);
TARE_API std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace tare
