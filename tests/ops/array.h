// A plain row-major array of doubles, in which references are written. It shares no code with the library's
// kernels.
#pragma once

#include <tare/core/shape.h>

#include <functional>
#include <vector>

namespace tare::test {

using Index = std::vector<std::int64_t>;

struct Array {
  Shape shape = {};
  std::vector<double> values = {};

  /// The array whose element at each index is `f(index)`.
  static Array of(const Shape& shape, const std::function<double(const Index&)>& f);

  /// Aligns `index` on the right, and ignores it on axes of extent 1, as broadcasting does.
  std::size_t offset(const Index& index) const;
  double operator[](const Index& index) const { return values[offset(index)]; }
  double& operator[](const Index& index) { return values[offset(index)]; }
};
using Arrays = std::vector<Array>;

void for_each_index(const Shape& shape, const std::function<void(const Index&)>& f);

}  // namespace tare::test
