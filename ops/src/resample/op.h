// The op behind interpolate(), adaptive_average_pool() and roi_align().
#pragma once

#include <tare/core/op.h>

#include "base/portable.h"
#include "dispatch/divisible.h"

namespace tare {

/// Applies one table from bands.h to the rows of images, and another to their columns. Callers attach the
/// gradient. An input with a weight of 0 is not read.
struct Resample : Op, Divisible {
  enum class Regions : std::uint8_t {
    same,    ///< A single region applies to every image.
    cut,     ///< Each region reads from its image, and gives its own result.
    pasted,  ///< Each region has its own input, and adds to its image: the gradient of `cut`.
  };
  /// For `cut`, `region_images` holds the int64 index of each region's image. For `pasted`, it holds those
  /// indices sorted, followed by the region that each belongs to. For `same`, it is empty.
  enum Input : std::uint8_t { x, row_bands, row_weights, column_bands, column_weights, region_images };

  Resample(std::string_view op, Regions regions, std::int64_t images)
      : op(op), regions(regions), images(images) {}

  std::string_view name() const override { return op; }
  void attributes(Attributes& list) const override { list.add("regions", regions); }
  Traits traits() const override { return {.differentiable = false, .cheap = regions == Regions::same}; }
  Specs infer(const Specs& in) const override {
    const std::int64_t count =
        regions == Regions::pasted ? images : in[regions == Regions::cut ? row_bands : x].shape[0];
    return {TensorSpec::dense({count, in[row_bands].shape[1], in[column_bands].shape[1], in[x].shape[3]},
                              in[x].dtype)};
  }
  std::vector<int> row_axes(const Signature& signature, std::int64_t rows) const override {
    if (regions != Regions::same || signature.inputs[x].shape[0] % rows != 0) return {};
    return {0, whole, whole, whole, whole, whole, 0};
  }
  std::size_t workspace_bound(const Signature& /*signature*/) const override { return 0; }

  std::string_view op;
  Regions regions;
  std::int64_t images;
};

/// A Resample's operands, on any device. `T` is the type of the weights.
template <class T>
struct ResampleProblem {
  struct Taps {
    int first, last;
    const T* weights;  ///< The weights of inputs `first` to `last`.
  };

  struct Table {
    TARE_PORTABLE Taps of(std::int64_t region, std::int64_t output) const {
      const std::int64_t row = region * outputs + output;
      return {bands[2 * row], bands[2 * row + 1], weights + row * width};
    }

    std::int64_t inputs, outputs, width;
    const std::int32_t* bands = nullptr;
    const T* weights = nullptr;
  };

  ResampleProblem(const Resample& op, const Signature& signature)
      : regions(op.regions),
        sources(signature.inputs[0].shape[0]),
        results(signature.outputs[0].shape[0]),
        channels(signature.inputs[0].shape[3]),
        rows{signature.inputs[0].shape[1], signature.outputs[0].shape[1],
             signature.inputs[Resample::row_weights].shape[2]},
        columns{signature.inputs[0].shape[2], signature.outputs[0].shape[2],
                signature.inputs[Resample::column_weights].shape[2]} {}

  ResampleProblem of(const Launch& launch) const {
    ResampleProblem bound = *this;
    bound.rows.bands = launch.in<std::int32_t>(Resample::row_bands);
    bound.rows.weights = launch.in<T>(Resample::row_weights);
    bound.columns.bands = launch.in<std::int32_t>(Resample::column_bands);
    bound.columns.weights = launch.in<T>(Resample::column_weights);
    bound.images = launch.in<std::int64_t>(Resample::region_images);
    return bound;
  }

  /// Calls `f(region, offset)` for each region that goes into `result`, with the offset of the image that it
  /// reads.
  template <class F>
  TARE_PORTABLE void for_each_region(std::int64_t result, const F& f) const {
    const std::int64_t size = rows.inputs * columns.inputs * channels;
    if (regions == Resample::Regions::same) return f(0, result * size);
    if (regions == Resample::Regions::cut) return f(result, images[result] * size);
    std::int64_t first = 0;
    for (std::int64_t last = sources; first < last;) {
      const std::int64_t middle = (first + last) / 2;
      images[middle] < result ? first = middle + 1 : last = middle;
    }
    for (; first < sources && images[first] == result; ++first)
      f(images[sources + first], images[sources + first] * size);
  }

  Resample::Regions regions;
  std::int64_t sources, results, channels;
  Table rows, columns;
  const std::int64_t* images = nullptr;
};

}  // namespace tare
