// Resizing, adaptive averaging and RoIAlign are all linear, and treat rows and columns separately. Along one
// axis, each output is a weighted sum of a band of neighbouring inputs. The kernels here build tables of
// those bands, for one region or for many:
//
//   bands     int32 [regions, outputs, 2]    the first input, and the one after the last
//   weights   [regions, outputs, width]      for those inputs. The rest of a row is not set.
#pragma once

#include <tare/ops/resample.h>

#include <cmath>

#include "tasks/per_task.h"

namespace tare {

/// One row of a table, while it is being written.
template <class T>
struct Band {
  TARE_PORTABLE Band(const TaskOperands& x, std::int64_t row, std::int64_t width, std::int64_t first,
                     std::int64_t last)
      : weights(x.out<T>(1) + row * width), first(first) {
    x.out<std::int32_t>(0)[2 * row] = static_cast<std::int32_t>(first);
    x.out<std::int32_t>(0)[2 * row + 1] = static_cast<std::int32_t>(last);
    for (std::int64_t i = first; i < last; ++i) weights[i - first] = 0;
  }
  TARE_PORTABLE void add(std::int64_t input, double weight) const {
    weights[input - first] += static_cast<T>(weight);
  }

  T* weights;
  std::int64_t first;
};

template <class T>
struct BandStep : TaskStep {
  Specs infer(const Specs& /*inputs*/) const {
    return {TensorSpec::dense({regions, outputs, 2}, int32),
            TensorSpec::dense({regions, outputs, width}, dtype_of<T>)};
  }
  std::int64_t tasks() const { return regions * outputs; }
  /// Clamps a position to the range of the inputs.
  TARE_PORTABLE std::int64_t inside(std::int64_t place) const {
    return place < 0 ? 0 : place < inputs ? place : inputs - 1;
  }

  std::int64_t regions, inputs, outputs, width;
};

/// (an empty tensor, for its device) -> the table of interpolate()
template <class T>
struct ResizeBands : BandStep<T> {
  static constexpr const char* name = "resize_weights";
  using BandStep<T>::inputs, BandStep<T>::outputs, BandStep<T>::width, BandStep<T>::inside;

  static ResizeBands of(std::int64_t inputs, std::int64_t outputs, const InterpolateOptions& options) {
    ResizeBands step{{{}, 1, inputs, outputs, 1}, options};
    const double reach =
        options.mode == Interpolation::area ? step.ratio() : 2 * step.radius() * step.stretch();
    if (options.mode >= Interpolation::bilinear)
      step.width = std::min(static_cast<std::int64_t>(reach) + 2, inputs);
    return step;
  }
  void describe(Attributes& list) const {
    list.add("inputs", inputs).add("mode", options.mode).add("corners", options.align_corners);
    list.add("antialias", options.antialias);
  }

  /// Returns the distance between neighbouring outputs, measured in inputs.
  TARE_PORTABLE double ratio() const {
    if (!options.align_corners) return static_cast<double>(inputs) / static_cast<double>(outputs);
    return outputs > 1 ? static_cast<double>(inputs - 1) / static_cast<double>(outputs - 1) : 0;
  }
  TARE_PORTABLE int radius() const { return options.mode == Interpolation::bicubic ? 2 : 1; }
  TARE_PORTABLE double stretch() const { return options.antialias && ratio() > 1 ? ratio() : 1; }

  TARE_PORTABLE double filter(double offset) const {
    const double d = std::fabs(offset), a = options.antialias ? -0.5 : -0.75;
    if (options.mode == Interpolation::bilinear) return d < 1 ? 1 - d : 0;
    return d < 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : d < 2 ? (((d - 5) * d + 8) * d - 4) * a : 0;
  }

  /// Returns the input that output i copies. To match PyTorch, it is computed in float32, which for some
  /// sizes gives the pixel before the exact one. Sizes too large for float32 use float64.
  TARE_PORTABLE std::int64_t nearest(std::int64_t i) const {
    const double place = static_cast<double>(i) + (options.mode == Interpolation::nearest_exact ? 0.5 : 0);
    const float rounded =
        static_cast<float>(place) * (static_cast<float>(inputs) / static_cast<float>(outputs));
    return inside(static_cast<std::int64_t>(inputs + outputs < 1 << 20 ? rounded : place * ratio()));
  }

  template <class Team>
  TARE_PORTABLE void operator()(std::int64_t i, const TaskOperands& x, const Team& /*team*/) const {
    if (options.mode < Interpolation::bilinear)
      return Band<T>(x, i, width, nearest(i), nearest(i) + 1).add(nearest(i), 1);
    if (options.mode == Interpolation::area) {
      const std::int64_t first = i * inputs / outputs, last = ((i + 1) * inputs + outputs - 1) / outputs;
      const Band<T> band(x, i, width, first, last);
      for (std::int64_t j = first; j < last; ++j) band.add(j, 1 / static_cast<double>(last - first));
      return;
    }
    const double centre = options.align_corners ? static_cast<double>(i) * ratio()
                                                : (static_cast<double>(i) + 0.5) * ratio() - 0.5;
    const auto bound = [&](double side) {
      return static_cast<std::int64_t>(std::floor(centre + side * radius() * stretch()));
    };
    const auto weight = [&](std::int64_t j) { return filter((static_cast<double>(j) - centre) / stretch()); };
    // Taps beyond an edge are dropped with antialiasing, and otherwise read the edge.
    const std::int64_t low = options.antialias ? inside(bound(-1) + 1) : bound(-1) + 1;
    const std::int64_t high = options.antialias ? inside(bound(1)) : bound(1);
    double total = 0;
    for (std::int64_t j = low; j <= high; ++j) total += weight(j);
    const Band<T> band(x, i, width, inside(low), inside(high) + 1);
    for (std::int64_t j = low; j <= high; ++j) band.add(inside(j), weight(j) / total);
  }

  InterpolateOptions options;
};

/// (boxes of [regions, 4]) -> the table of roi_align() along x or y
template <class T>
struct BoxBands : BandStep<T> {
  static constexpr const char* name = "roi_weights";
  using BandStep<T>::inputs, BandStep<T>::outputs, BandStep<T>::width, BandStep<T>::inside;

  void describe(Attributes& list) const {
    list.add("side", side).add("scale", scale).add("points", points).add("aligned", aligned);
  }

  /// Calls `f(place, share)` for each point of a bin that is no further than a pixel outside the image.
  template <class F>
  TARE_PORTABLE void for_each_point(const T* box, std::int64_t bin, const F& f) const {
    const T offset = aligned ? T(0.5) : T(0), start = box[side] * scale - offset;
    const T given = box[side + 2] * scale - offset - start;
    const T size = (aligned || !(given < 1) ? given : T(1)) / static_cast<T>(outputs);
    const T count = points > 0 ? static_cast<T>(points) : std::ceil(size),
            origin = start + static_cast<T>(bin) * size;
    // By default, points are half a pixel to a pixel apart, so only a few points of a huge box fall in the
    // image. Those before the image are skipped.
    const T skipped = points == 0 && origin < -2 ? std::floor((-2 - origin) / (size / count)) : T(0);
    for (std::int64_t i = 0; i < (points > 0 ? points : 2 * inputs + 8); ++i) {
      const T k = skipped + static_cast<T>(i), place = origin + (k + T(0.5)) * size / count;
      if (!(k < count)) break;
      if (place >= -1 && place <= static_cast<T>(inputs)) f(place > 0 ? place : T(0), 1 / count);
    }
  }

  template <class Team>
  TARE_PORTABLE void operator()(std::int64_t task, const TaskOperands& x, const Team& /*team*/) const {
    const T* box = x.in<T>(0) + task / outputs * 4;
    std::int64_t first = inputs, last = 0;
    for_each_point(box, task % outputs, [&](T place, T /*share*/) {
      const auto below = static_cast<std::int64_t>(place);
      if (inside(below) < first) first = inside(below);
      if (inside(below + 1) >= last) last = inside(below + 1) + 1;
    });
    const Band<T> band(x, task, width, first < last ? first : last, last);
    for_each_point(box, task % outputs, [&](T place, T share) {
      const auto below = static_cast<std::int64_t>(place);
      band.add(inside(below), share * (1 - (place - static_cast<T>(below))));
      band.add(inside(below + 1), share * (place - static_cast<T>(below)));
    });
  }

  int side;  ///< 0 for x, 1 for y.
  T scale;
  std::int64_t points;  ///< Sampling points along a bin, or 0 to adapt them to the box.
  bool aligned;
};

/// (bands, weights) -> the transposed table, for the gradient. Every output of the given table that reads
/// input i must lie within `reach` of `i * slope`.
template <class T>
struct TransposedBands : BandStep<T> {
  static constexpr const char* name = "transposed_weights";
  using BandStep<T>::inputs, BandStep<T>::outputs, BandStep<T>::width, BandStep<T>::inside;

  void describe(Attributes& list) const { list.add("slope", slope).add("reach", reach); }

  template <class Team>
  TARE_PORTABLE void operator()(std::int64_t task, const TaskOperands& x, const Team& /*team*/) const {
    const std::int64_t i = task % outputs, rows_before = task / outputs * inputs;
    const std::int32_t* bands = x.in<std::int32_t>(0) + 2 * rows_before;
    const auto reads = [&](std::int64_t j) { return bands[2 * j] <= i && i < bands[2 * j + 1]; };
    const auto centre = static_cast<std::int64_t>(static_cast<double>(i) * slope);
    std::int64_t first = inside(centre - reach), last = inside(centre + reach) + 1;
    while (first < last && !reads(first)) ++first;
    while (first < last && !reads(last - 1)) --last;
    const Band<T> band(x, task, width, first, last);
    for (std::int64_t j = first; j < last; ++j) {
      if (reads(j)) band.add(j, x.in<T>(1)[(rows_before + j) * given_width + i - bands[2 * j]]);
    }
  }

  std::int64_t given_width, reach;
  double slope;
};

}  // namespace tare
