// split(), whose parts share one autograd node.
#include <tare/ops/assemble.h>
#include <tare/ops/view.h>

#include "autograd/node.h"
#include "autograd/subview.h"
#include "base/fail.h"
#include "sequence/padding.h"
#include "tensor/tracer.h"

namespace tare {

Tensors split(const Tensor& x, const std::vector<std::int64_t>& positions, int axis) {
  axis = checked_axis("split", axis, x.shape());
  const std::int64_t extent = x.shape()[axis];
  const bool by_slices = padding_along("split", x, axis) || exporting_tracer() != nullptr;
  const Tensor whole = x.detach();
  Tensors parts;
  std::vector<Shape> shapes;
  std::int64_t start = 0;
  for (std::size_t i = 0; i <= positions.size(); ++i) {
    const std::int64_t given = i < positions.size() ? positions[i] : extent;
    const auto stop = std::clamp<std::int64_t>(given < 0 ? given + extent : given, 0, extent);
    if (stop < start) {
      fail<ValueError>(
          "split: got position {} after {} on axis {} of {}, expected positions that do not decrease", given,
          positions[i - 1], axis, x.shape());
    }
    const Slice range{i > 0 ? std::optional(positions[i - 1]) : std::nullopt,
                      i < positions.size() ? std::optional(given) : std::nullopt};
    shapes.push_back(parts
                         .emplace_back(by_slices ? slice(x, axis, range)
                                                 : subview("split", whole, {axis, start, stop - start}))
                         .shape());
    start = stop;
  }

  if (by_slices) return parts;
  // With a separate node for each part, every part would fill a gradient as large as the whole tensor.
  attach_fixed_gradient("split", {&x, 1}, parts, [axis, shapes, options = like(x)](Tensors g) {
    for (std::size_t i = 0; i < g.size(); ++i) {
      if (!g[i].defined()) g[i] = broadcast_to(zeros({}, options), shapes[i]);
    }
    return Tensors{concat(g, axis)};
  });
  return parts;
}

Tensors split(const Tensor& x, std::int64_t parts, int axis) {
  const std::int64_t extent = x.shape()[checked_axis("split", axis, x.shape())];
  if (parts < 1) fail<ValueError>("split: got {} parts, expected at least 1", parts);
  if (extent % parts != 0) {
    fail<ShapeError>("split: axis {} of {} does not divide into {} equal parts; give positions instead", axis,
                     x.shape(), parts);
  }
  std::vector<std::int64_t> positions;
  for (std::int64_t i = 1; i < parts; ++i) positions.push_back(i * (extent / parts));
  return split(x, positions, axis);
}

}  // namespace tare
