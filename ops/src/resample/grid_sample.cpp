// grid_sample(), built from four lookups of whole pixels and a weighted sum, which the compiler fuses.
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/resample.h>
#include <tare/ops/view.h>

#include "common/checks.h"
#include "dispatch/elementwise.h"
#include "sequence/padding.h"

namespace tare {
namespace {

/// Converts coordinates from the range -1 to 1 into pixels, and applies the padding mode.
Tensor in_pixels(const Tensor& place, std::int64_t extent, const GridSampleOptions& options) {
  const double low = options.align_corners ? 0 : -0.5, span = static_cast<double>(extent - 1) - 2 * low;
  Tensor from_edge = (place + 1) * (span / 2);
  if (options.padding_mode == GridPadding::reflection && span > 0)
    from_edge = span - abs(remainder(from_edge, 2 * span) - span);
  const Tensor pixel = from_edge + low;
  if (options.padding_mode == GridPadding::zeros) return clip(pixel, -2, extent + 1);
  return where(pixel <= 0, 0, where(pixel >= extent - 1, extent - 1, pixel));
}

Tensor sampled(const Tensor& images, const Tensor& grid, const GridSampleOptions& options) {
  const AxesIgnored axes_ignored;
  const std::int64_t batch = images.shape()[0], height = images.shape()[1], width = images.shape()[2];
  const DType wide = compute_type(images.dtype());
  const Tensor pixels = reshape(images.to(wide), {batch * height * width, images.shape()[3]});
  const Tensor first_row = leading(arange(batch, {int64, images.device()}) * height, grid.rank() - 1);
  const auto at = [&](const Tensor& y, const Tensor& x) {
    const Tensor row = y.to(int64), column = x.to(int64);
    const Tensor inner_row = clip(row, 0, height - 1), inner_column = clip(column, 0, width - 1);
    const Tensor is_inside = logical_and(row == inner_row, column == inner_column);
    return where(expand_dims(is_inside, -1), take(pixels, (first_row + inner_row) * width + inner_column), 0);
  };
  const Tensor points = fill_padding(grid).to(wide);
  const Tensor x = in_pixels(select(points, -1, 0), width, options),
               y = in_pixels(select(points, -1, 1), height, options);
  // Adding 0 times the coordinates gives the grid a gradient of 0 instead of none.
  if (options.mode == Interpolation::nearest)
    return (at(round(y), round(x)) + 0 * expand_dims(x + y, -1)).to(images.dtype());
  const Tensor left = floor(x.detach()), top = floor(y.detach());
  const Tensor across = expand_dims(x - left, -1), down = expand_dims(y - top, -1);
  const auto along_row = [&](const Tensor& row) {
    return at(row, left) * (1 - across) + at(row, left + 1) * across;
  };
  return (along_row(top) * (1 - down) + along_row(top + 1) * down).to(images.dtype());
}

}  // namespace

Tensor grid_sample(const Tensor& images, const Tensor& grid, const GridSampleOptions& options) {
  const Shape& shape = images.shape();
  if (shape.rank() != 4 || shape[1] * shape[2] == 0 || grid.rank() < 2 || grid.shape()[0] != shape[0] ||
      grid.shape()[-1] != 2) {
    fail<ShapeError>(
        "grid_sample: got images of {} and a grid of {}, expected [batch, height, width, channels] and "
        "[batch, ..., 2]",
        shape, grid.shape());
  }
  for (const Tensor& x : {images, grid}) require_floating("grid_sample", x.dtype());
  if (options.mode != Interpolation::nearest && options.mode != Interpolation::bilinear)
    fail<ValueError>("grid_sample: the mode must be nearest or bilinear");
  const Tensor y = sampled(images, grid, options);
  map_axes("grid_sample", images, y, AxisMap::kept(1).set(3, y.rank() - 1));
  return map_axes("grid_sample", grid, y, AxisMap::kept(grid.rank() - 1));
}

}  // namespace tare
