// Resizes images. Bilinear resizing is separable. The vertical pass comes first, because it is a plain loop
// over whole rows. The horizontal pass, which must gather pixels, comes second. Nothing is rounded between
// the passes, whereas Pillow rounds twice, so the results differ by up to one intensity level.
#include <immintrin.h>

#include <cmath>
#include <cstring>

#include "base/fail.h"
#include "media/image/pixels.h"

namespace tare::data {
namespace {

constexpr std::int64_t lanes = 4;

/// The filter taps of each output pixel along one axis: a triangle around its centre, widened when shrinking.
class Filter {
 public:
  struct Taps {
    std::int64_t first;
    std::span<const float> weights;
  };

  Filter(std::int64_t inputs, double extent, std::int64_t outputs) {
    const double step = extent / static_cast<double>(outputs), radius = std::max(step, 1.0);
    const auto most = static_cast<std::int64_t>(2 * radius) + 2;
    weights_.resize(outputs * most);
    taps_.reserve(outputs);
    for (std::int64_t i = 0; i < outputs; ++i) {
      const double centre = (static_cast<double>(i) + 0.5) * step;
      const std::int64_t first = std::max<std::int64_t>(std::llround(centre - radius), 0);
      const std::int64_t end = std::min<std::int64_t>(std::llround(centre + radius), inputs);
      const auto height = [&](std::int64_t at) {
        return radius - std::abs(static_cast<double>(at) + 0.5 - centre);
      };
      double total = 0;
      for (std::int64_t at = first; at < end; ++at) total += height(at);
      const std::span weights = std::span(weights_).subspan(i * most, end - first);
      for (std::int64_t at = first; at < end; ++at)
        weights[at - first] = static_cast<float>(height(at) / total);
      taps_.push_back({first, weights});
    }
  }
  Filter(const Filter&) = delete;
  Filter& operator=(const Filter&) = delete;

  std::span<const Taps> outputs() const { return taps_; }

 private:
  std::vector<float> weights_;
  std::vector<Taps> taps_;
};

__m256 load_eight(const float* from) { return _mm256_loadu_ps(from); }
__m256 load_eight(const std::int32_t* from) {
  return _mm256_cvtepi32_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
}
__m256 load_eight(const std::uint8_t* from) {
  return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
}

/// The vertical pass for one output row. It keeps the sums of 32 columns at a time in registers.
template <class T>
void blend_rows(const T* rows, std::int64_t length, std::span<const float> weights, float* out) {
  std::int64_t x = 0;
  for (; x + 32 <= length; x += 32) {
    __m256 sums[4] = {};
    const T* from = rows + x;
    for (const float weight : weights) {
      for (int i = 0; i < 4; ++i)
        sums[i] = _mm256_fmadd_ps(load_eight(from + 8 * i), _mm256_set1_ps(weight), sums[i]);
      from += length;
    }
    for (int i = 0; i < 4; ++i) _mm256_storeu_ps(out + x + 8 * i, sums[i]);
  }
  std::fill(out + x, out + length, 0.0F);
  for (const float weight : weights) {
    for (std::int64_t i = x; i < length; ++i) out[i] = std::fma(static_cast<float>(rows[i]), weight, out[i]);
    rows += length;
  }
}

/// A few rows of sums. Each row has `lanes` spare values at its end, so that vector accesses may overrun.
class Band {
 public:
  static constexpr int rows = 8;

  explicit Band(std::int64_t length) : pitch(length + lanes), values_(rows * pitch) {}
  float* row(std::int64_t y) { return values_.data() + y * pitch; }

  const std::int64_t pitch;

 private:
  std::vector<float> values_;
};

/// The horizontal pass, over all the rows of a band at once so that they share each weight. Channels are
/// processed `lanes` at a time. Excess lanes spill into the next pixel, which then overwrites them.
void blend_columns(Band& in, std::int64_t channels, const Filter& filter, Band& out) {
  const std::int64_t in_pitch = in.pitch, out_pitch = out.pitch;
  float* to = out.row(0);
  for (const auto& [first, weights] : filter.outputs()) {
    for (std::int64_t channel = 0; channel < channels; channel += lanes) {
      __m128 sums[Band::rows] = {};
      const float* from = in.row(0) + first * channels + channel;
      for (const float weight : weights) {
        for (int y = 0; y < Band::rows; ++y)
          sums[y] = _mm_fmadd_ps(_mm_loadu_ps(from + y * in_pitch), _mm_set1_ps(weight), sums[y]);
        from += channels;
      }
      for (int y = 0; y < Band::rows; ++y) _mm_storeu_ps(to + y * out_pitch + channel, sums[y]);
    }
    to += channels;
  }
}

template <class T>
T from_blend(float value) {
  if constexpr (std::same_as<T, std::uint8_t>) {
    return static_cast<T>(static_cast<int>(std::min(value + 0.5F, 255.0F)));
  } else if constexpr (std::same_as<T, std::int32_t>) {
    return static_cast<T>(std::clamp<double>(std::floor(value + 0.5), INT32_MIN, INT32_MAX));
  } else {
    return value;
  }
}

template <class T>
Tensor blend(const Pixels& image, ImageExtent extent, Size2D size) {
  const Filter down(image.height, extent.height, size.height), across(image.width, extent.width, size.width);
  const std::int64_t in_length = image.width * image.channels, out_length = size.width * image.channels;
  Band wide(in_length), narrow(out_length);
  Tensor result = image.blank(size);
  const T* in = image.data<T>();
  T* out = memory_of<T>(result).data();
  for (std::int64_t top = 0; top < size.height; top += Band::rows) {
    const std::int64_t rows = std::min<std::int64_t>(Band::rows, size.height - top);
    for (std::int64_t y = 0; y < rows; ++y) {
      const auto& [first, weights] = down.outputs()[top + y];
      blend_rows(in + first * in_length, in_length, weights, wide.row(y));
    }
    blend_columns(wide, image.channels, across, narrow);
    for (std::int64_t y = 0; y < rows; ++y)
      out = std::transform(narrow.row(y), narrow.row(y) + out_length, out,
                           [](float x) { return from_blend<T>(x); });
  }
  return result;
}

/// The centre moves by repeated addition, as Pillow's does, so that ties fall the same way.
std::vector<std::int64_t> nearest_inputs(std::int64_t inputs, std::int64_t outputs) {
  const double step = static_cast<double>(inputs) / static_cast<double>(outputs);
  std::vector<std::int64_t> nearest(outputs);
  double centre = step / 2;
  for (std::int64_t& input : nearest) {
    input = std::min(static_cast<std::int64_t>(centre), inputs - 1);
    centre += step;
  }
  return nearest;
}

Tensor resize_nearest(const Pixels& image, Size2D size) {
  const std::vector<std::int64_t> columns = nearest_inputs(image.width, size.width);
  Tensor result = image.blank(size);
  with_pixel_bytes(image.pixel_bytes(), [&](auto bytes) {
    std::byte* out = memory_of(result).data();
    for (const std::int64_t y : nearest_inputs(image.height, size.height)) {
      const std::byte* row = image.data() + y * image.width * bytes;
      for (const std::int64_t x : columns) {
        std::memcpy(out, row + x * bytes, bytes);
        out += bytes;
      }
    }
  });
  return result;
}

}  // namespace

Tensor resize_bilinear(const Pixels& image, ImageExtent extent, Size2D size) {
  const DType dtype = image.tensor.dtype();
  if (dtype == uint8) return blend<std::uint8_t>(image, extent, size);
  if (dtype == int32) return blend<std::int32_t>(image, extent, size);
  if (dtype == float32) return blend<float>(image, extent, size);
  fail<TypeError>("resize: got {}, expected uint8, int32 or float32; Resampling::nearest supports any type",
                  dtype);
}

Tensor resize(const Tensor& image, Size2D size, Resampling method) {
  const Pixels pixels("resize", image);
  check_size("resize", size);
  if (size.height == pixels.height && size.width == pixels.width) return image;
  if (method == Resampling::nearest) return resize_nearest(pixels, size);
  return resize_bilinear(pixels, {static_cast<double>(pixels.height), static_cast<double>(pixels.width)},
                         size);
}

Tensor resize_shorter_side(const Tensor& image, std::int64_t side, Resampling method) {
  const Pixels pixels("resize_shorter_side", image);
  check_size("resize_shorter_side", side);
  return resize(pixels.tensor, with_shorter_side({pixels.height, pixels.width}, side), method);
}

}  // namespace tare::data
