// Repetitions and triangles, composed of broadcasts and masks.
#include <tare/ops/assemble.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include "common/checks.h"
#include "replica/samples.h"
#include "tensor/lengths.h"
#include "tensor/subview.h"

namespace tare {
namespace {

/// Makes `axis` longer by a factor of `count`, with copies of each block of the axes from `block_axis` on.
Tensor multiplied(std::string_view op, const Tensor& x, int axis, std::int64_t count, int block_axis) {
  if (count < 0) fail<ValueError>("{}: got a count of {}, expected at least 0", op, count);
  const auto [outer, one, inner] = fold(x.shape(), block_axis, block_axis);
  const Tensor copies = broadcast_to(reshape(x, {outer, one, inner}), {outer, count, inner}).clone();
  Shape shape = x.shape();
  shape[axis] *= count;
  return reshape(copies, shape);
}

/// For each element of a matrix, the number of its diagonal.
Tensor diagonals(std::string_view op, const Tensor& x) {
  if (x.rank() < 2) fail<ShapeError>("{}: got the shape {}, expected [..., rows, columns]", op, x.shape());
  for (const int axis : {-2, -1}) require_unmixed(op, x, axis);
  const ArangeOptions there{.device = x.device()};
  return arange(x.shape()[-1], there) - expand_dims(arange(x.shape()[-2], there), 1);
}

}  // namespace

Tensor tile(const Tensor& x, const Shape& counts) {
  Shape shape = x.shape();
  while (shape.rank() < counts.rank()) shape.insert(0, 1);
  Tensor y = reshape(x, shape);
  if (std::ranges::count(counts, 1) == counts.rank()) return y.clone();
  for (int i = 1; i <= counts.rank(); ++i) {
    if (counts[-i] != 1) y = multiplied("tile", y, -i, counts[-i], shape.rank() - i);
  }
  return y.rank() == x.rank() ? inherit_lengths(y, x) : y;
}

Tensor repeat(const Tensor& x, std::int64_t count, int axis) {
  axis = checked_axis("repeat", axis, x.shape());
  Tensor y = multiplied("repeat", x, axis, count, axis + 1);
  const Tensor lengths = x.lengths();
  if (!lengths.defined()) return y;
  return attach_lengths(y, axis == 0 ? repeat(lengths, count, 0) : axis == 1 ? lengths * count : lengths);
}

// As a number, `false` is a zero that changes no tensor's type.
Tensor tril(const Tensor& x, std::int64_t diagonal) {
  return where(diagonals("tril", x) <= diagonal, x, false);
}
Tensor triu(const Tensor& x, std::int64_t diagonal) {
  return where(diagonals("triu", x) >= diagonal, x, false);
}

}  // namespace tare
