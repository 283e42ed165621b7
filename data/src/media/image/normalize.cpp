// Normalises each channel of an image.
#include <cmath>

#include "base/fail.h"
#include "media/image/pixels.h"

namespace tare::data {
namespace {

void check(const ChannelStatistics& statistics, const Pixels& image) {
  for (const std::int64_t count : {std::ssize(statistics.mean), std::ssize(statistics.deviation)}) {
    if (count != 1 && count != image.channels) {
      fail<ShapeError>("normalize: got statistics for {} channels, but the image {} has {}", count,
                       image.tensor.shape(), image.channels);
    }
  }
  for (const float deviation : statistics.deviation) {
    if (!(deviation > 0))
      fail<ValueError>("normalize: got a deviation of {}, expected more than 0", deviation);
  }
}

/// The factors of each channel are repeated for a run of pixels, so that the inner loop ignores channels.
template <class T>
Tensor rescale(const Pixels& image, const ChannelStatistics& statistics, float full_scale) {
  const std::int64_t run = image.channels * 64;
  std::vector<float> centres(run), gains(run);
  for (std::int64_t channel = 0; channel < image.channels; ++channel) {
    const float centre = full_scale * statistics.mean[channel % statistics.mean.size()];
    const float gain = 1 / (full_scale * statistics.deviation[channel % statistics.deviation.size()]);
    for (std::int64_t i = channel; i < run; i += image.channels) {
      centres[i] = centre;
      gains[i] = gain;
    }
  }
  Tensor result = host_tensor(image.tensor.shape(), float32);
  const T* in = image.data<T>();
  const std::span<float> out = memory_of<float>(result);
  for (std::int64_t start = 0; start < std::ssize(out); start += run) {
    const std::int64_t count = std::min(run, std::ssize(out) - start);
    for (std::int64_t i = 0; i < count; ++i)
      out[start + i] = (static_cast<float>(in[start + i]) - centres[i]) * gains[i];
  }
  return result;
}

}  // namespace

Tensor normalize(const Tensor& image, const ChannelStatistics& statistics) {
  const Pixels pixels("normalize", is_floating(image.dtype()) ? image.to(float32) : image);
  check(statistics, pixels);
  if (pixels.tensor.dtype() == uint8) return rescale<std::uint8_t>(pixels, statistics, 255);
  if (pixels.tensor.dtype() == float32) return rescale<float>(pixels, statistics, 1);
  fail<TypeError>("normalize: got {}, expected uint8 or floating point", image.dtype());
}

}  // namespace tare::data
