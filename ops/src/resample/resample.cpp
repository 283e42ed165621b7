// interpolate(), adaptive pooling and roi_align().
#include <tare/ops/assemble.h>
#include <tare/ops/boxes.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/resample.h>
#include <tare/ops/sort.h>
#include <tare/ops/view.h>

#include "autograd/node.h"
#include "dispatch/elementwise.h"
#include "index/lookup.h"
#include "replica/samples.h"
#include "resample/bands.h"
#include "resample/op.h"
#include "sequence/padding.h"
#include "tasks/cpu.h"
#include "tensor/tracer.h"

namespace tare {
namespace {

using Regions = Resample::Regions;

const TasksOnCpu<ResizeBands<float>, ResizeBands<double>, BoxBands<float>, BoxBands<double>,
                 TransposedBands<float>, TransposedBands<double>>
    band_kernels;

/// The table of bands for one axis, with the sizes needed to transpose it.
struct AxisTable {
  Tensors get(bool transposed) const {
    Tensors own{bands.get(), weights.get()};
    if (!transposed) return own;
    const Shape& shape = own[1].shape();
    return with_real_type(own[1].dtype(), [&]<class T>(T) {
      const BandStep<T> sizes{{}, shape[0], shape[1], inputs, std::min(2 * reach + 1, shape[1])};
      return dispatch(PerTask(TransposedBands<T>{sizes, shape[2], reach, slope}), own);
    });
  }

  Saved bands, weights;
  std::int64_t inputs, reach;
  double slope;
};

/// A linear map of images. The map and its transpose are each other's gradients.
struct LinearMap {
  Tensor operator()(const Tensor& x, bool transposed = false) const {
    const Regions regions = !region_images ? Regions::same : transposed ? Regions::pasted : Regions::cut;
    Tensor numbers = region_images ? region_images.get() : empty({0}, {int64, x.device()});
    if (regions == Regions::pasted) numbers = stack({sort(numbers), argsort(numbers)});
    const Tensors of_rows = rows.get(transposed), of_columns = columns.get(transposed);
    const Tensor y = dispatch(Resample(op, regions, images),
                              {x, of_rows[0], of_rows[1], of_columns[0], of_columns[1], numbers})[0];
    return note_gradient(op, x, y,
                         [map = *this, transposed](const Tensor& g) { return map(g, !transposed); });
  }

  std::string_view op;
  AxisTable rows, columns;
  Saved region_images = {};
  std::int64_t images = 0;
};

AxisTable resizing(const Tensor& x, std::int64_t inputs, std::int64_t outputs,
                   const InterpolateOptions& options) {
  return with_real_type(x.dtype(), [&]<class T>(T) {
    const auto step = ResizeBands<T>::of(inputs, outputs, inputs == outputs ? InterpolateOptions() : options);
    const Tensors table = dispatch(PerTask(step), {empty({0}, like(x))});
    const double slope = step.ratio() > 0 ? 1 / step.ratio() : static_cast<double>(outputs);
    const auto reach = static_cast<std::int64_t>(static_cast<double>(step.width + 1) * slope) + 3;
    return AxisTable{Saved(table[0]), Saved(table[1]), inputs, reach, step.ratio() > 0 ? slope : 0};
  });
}

void check_size(std::string_view op, const Tensor& x, const Shape& size) {
  if (size.rank() == 0 || x.rank() != size.rank() + 2) {
    fail<ShapeError>(
        "{}: got the size {} for {}, expected an extent for each axis between the batch and the channels", op,
        size, x.shape());
  }
  for (const Shape& extents : {size, x.shape().slice(1, x.rank() - 1)}) {
    if (std::ranges::min(extents) < 1 || std::ranges::max(extents) > INT32_MAX)
      fail<ShapeError>("{}: cannot resize {} to {}; extents must be from 1 to {}", op, x.shape(), size,
                       INT32_MAX);
  }
  TensorSpec::dense(join(join({x.shape()[0]}, size), {x.shape()[-1]}),
                    x.dtype());  // Refuses an enormous result.
}

Tensor with_batch_and_channels(std::string_view op, const Tensor& x, const Tensor& y) {
  return map_axes(op, x, y, AxisMap::kept(1).set(x.rank() - 1, y.rank() - 1));
}

/// Resizes two axes at a time. If one axis is left over, it is treated as the columns of images of one row.
Tensor resized(std::string_view op, const Tensor& x, const Shape& size, const InterpolateOptions& options) {
  const AxesIgnored axes_ignored;
  Tensor y = x;
  for (int axis = 1; axis <= size.rank(); axis += 2) {
    const int last = std::min(axis + 1, size.rank());
    Shape shape = y.shape();
    const Shape images{shape.slice(0, axis).elements(), last > axis ? shape[axis] : 1, shape[last],
                       shape.slice(last + 1, shape.rank()).elements()};
    const LinearMap map{op, resizing(x, images[1], last > axis ? size[axis - 1] : 1, options),
                        resizing(x, images[2], size[last - 1], options)};
    for (const int each : {axis, last}) shape[each] = size[each - 1];
    y = reshape(map(reshape(y, images)), shape);
  }
  if (Tracer* tracer = exporting_tracer()) {
    tracer->add_call(op, {x}, {y},
                     {static_cast<double>(options.mode), static_cast<double>(options.align_corners),
                      static_cast<double>(options.antialias)});
  }
  return y;
}

Tensor max_along(const Tensor& x, int axis, std::int64_t outputs) {
  const std::int64_t inputs = x.shape()[axis];
  const std::int64_t widest =
      inputs % outputs == 0 ? inputs / outputs : std::min(inputs / outputs + 2, inputs);
  const Tensor each = expand_dims(arange(outputs, {int64, x.device()}), 1);
  // A window that is narrower than the widest repeats its last element.
  const Tensor positions = minimum(floor_divide(each * inputs, outputs) + arange(widest, {int64, x.device()}),
                                   floor_divide((each + 1) * inputs - 1, outputs));
  const Tensor winners = argmax(take(x.detach(), positions, axis), axis + 1);
  return take_along_axis(x, winners + leading(select(positions, 1, 0), x.rank() - axis), axis);
}

void check_boxes(const Tensor& features, const Tensor& boxes, Size2D size, const RoiAlignOptions& options) {
  require_floating("roi_align", features.dtype());
  if (features.rank() != 4)
    fail<ShapeError>("roi_align: got features of {}, expected [batch, height, width, channels]",
                     features.shape());
  check_size("roi_align", features, {size.height, size.width});
  const Shape& shape = boxes.shape();
  if (shape.rank() == 3 ? shape[0] != features.shape()[0] || shape[2] != 4
                        : shape.rank() != 2 || shape[1] != 5) {
    fail<ShapeError>(
        "roi_align: got boxes of {}, expected [{}, n, 4], or [n, 5] where each row starts with the index of "
        "its image",
        shape, features.shape()[0]);
  }
  if (shape.rank() == 2 && shape[0] > 0 && features.shape()[0] == 0)
    fail<IndexError>("roi_align: got boxes, but no images");
  if (!(options.spatial_scale > 0) || !std::isfinite(options.spatial_scale))
    fail<ValueError>("roi_align: got a spatial_scale of {}, expected a finite number above 0",
                     options.spatial_scale);
  if (const std::int64_t points = options.sampling_ratio.value_or(1); points < 1 || points > 1024)
    fail<ValueError>(
        "roi_align: got a sampling_ratio of {}, expected 1 to 1024; leave it unset to adapt it to the size "
        "of each box",
        points);
}

/// Runs RoIAlign on `boxes` of [regions, 4]. `region_images` holds the index of each box's image.
Tensor cut_regions(const Tensor& features, const Tensor& boxes, const Tensor& region_images, Size2D size,
                   const RoiAlignOptions& options) {
  const auto table = [&](int side, std::int64_t outputs) {
    return with_real_type(features.dtype(), [&]<class T>(T) {
      const std::int64_t inputs = features.shape()[2 - side];
      const BoxBands<T> step{{{}, boxes.shape()[0], inputs, outputs, inputs},
                             side,
                             static_cast<T>(options.spatial_scale),
                             options.sampling_ratio.value_or(0),
                             options.aligned};
      const Tensors made = dispatch(PerTask(step), {boxes.to(dtype_of<T>)});
      return AxisTable{Saved(made[0]), Saved(made[1]), inputs, outputs, 0};
    });
  };
  return LinearMap{"roi_align", table(1, size.height), table(0, size.width), Saved(region_images),
                   features.shape()[0]}(features);
}

}  // namespace

Tensor interpolate(const Tensor& x, const Shape& size, const InterpolateOptions& options) {
  check_size("interpolate", x, size);
  const bool has_filter = options.mode == Interpolation::bilinear || options.mode == Interpolation::bicubic;
  if (options.align_corners + options.antialias > (has_filter ? 1 : 0))
    fail<ValueError>(
        "interpolate: align_corners and antialias apply only to the modes bilinear and bicubic, and cannot "
        "both be set");
  if (options.mode >= Interpolation::bilinear) require_floating("interpolate", x.dtype());
  const Tensor real = is_floating(x.dtype()) ? x : x.to(size_of(x.dtype()) == 1 ? float32 : float64);
  return with_batch_and_channels("interpolate", x, resized("interpolate", real, size, options).to(x.dtype()));
}

Tensor adaptive_average_pool(const Tensor& x, const Shape& size) {
  constexpr std::string_view op = "adaptive_average_pool";
  check_size(op, x, size);
  require_floating(op, x.dtype());
  return with_batch_and_channels(op, x, resized(op, x, size, {Interpolation::area}));
}

Tensor adaptive_max_pool(const Tensor& x, const Shape& size) {
  check_size("adaptive_max_pool", x, size);
  Tensor y = x;
  for (int axis = size.rank(); axis > 0; --axis) {
    const AxesIgnored axes_ignored;
    y = max_along(y, axis, size[axis - 1]);
  }
  return with_batch_and_channels("adaptive_max_pool", x, y);
}

Tensor roi_align(const Tensor& features, const Tensor& boxes, Size2D size, const RoiAlignOptions& options) {
  check_boxes(features, boxes, size, options);
  const std::int64_t images = features.shape()[0];
  const Tensor y = [&] {
    const AxesIgnored axes_ignored;
    const Tensor given = fill_padding(boxes.detach());
    if (boxes.rank() == 2) {
      const Tensor numbers = select(given, 1, 0).to(int64);
      require_below("roi_align", "image", numbers, images);
      return cut_regions(features, slice(given, 1, {.start = 1}), clip(numbers, 0, images - 1), size,
                         options);
    }
    const std::int64_t each = boxes.shape()[1];
    const Tensor all =
        cut_regions(features, reshape(given, {images * each, 4}),
                    floor_divide(arange(images * each, {int64, boxes.device()}), each), size, options);
    return reshape(all, join({images, each}, all.shape().slice(1, 4)));
  }();
  map_axes("roi_align", features, y, AxisMap::kept(boxes.rank() - 2).set(3, y.rank() - 1));
  return map_axes("roi_align", boxes, y, AxisMap::kept(boxes.rank() - 1));
}

}  // namespace tare
