// stft(), the spectrograms and the mel filters, built from rfft() and other ops.
#include <tare/core/precision.h>
#include <tare/ops/assemble.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/matmul.h>
#include <tare/ops/reduce.h>
#include <tare/ops/signal.h>
#include <tare/ops/view.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "common/checks.h"
#include "dispatch/elementwise.h"
#include "sequence/padding.h"
#include "tensor/precision.h"

namespace tare {
namespace {

/// The checked sizes that say how a wave is cut into frames.
struct Framing {
  Framing(const Tensor& waves, const StftOptions& options)
      : size(options.n_fft),
        window(options.window.defined() ? options.window.elements() : options.win_length.value_or(size)),
        hop(options.hop_length.value_or(std::max<std::int64_t>(window / 4, 1))),
        margin(options.center ? size / 2 : 0) {
    require_floating("stft", waves.dtype());
    if (window < 1 || window > size || hop < 1) {
      fail<ValueError>(
          "stft: got a window of {} and a hop_length of {}, expected a window length from 1 to the n_fft of "
          "{} and a hop_length of at least 1",
          window, hop, size);
    }
    if (options.window.defined() &&
        (options.window.rank() != 1 || options.win_length.value_or(window) != window))
      fail<ShapeError>("stft: got a window of {}, expected [{}]", options.window.shape(),
                       options.win_length.value_or(window));
    const Shape& shape = waves.shape();
    if (shape.rank() == 0 || (shape.rank() > 1 && shape[-1] > 0 && shape[-1] <= 2 && shape[-2] > shape[-1])) {
      fail<ShapeError>(
          "stft: got waves of {}, expected [..., time]; select(waves, -1, 0) takes the first channel", shape);
    }
    if (shape[-1] > 0 && shape[-1] + 2 * margin < size)
      fail<ShapeError>(
          "stft: got waves of {}, which are shorter than the n_fft of {}; pad them, or set `center`", shape,
          size);
  }

  std::int64_t size, window, hop, margin;
};

Tensor window_for(const Tensor& waves, const Framing& framing, const Tensor& given) {
  const auto hann = [&, n = framing.window] {
    const Tensor turns = arange(n, {float64, waves.device()}) * (std::numbers::pi / static_cast<double>(n));
    return n > 1 ? square(sin(turns)) : turns + 1;
  };
  const std::int64_t rest = framing.size - framing.window;
  return pad((given.defined() ? given.to(waves.device()) : hann()).to(waves.dtype()),
             {{rest / 2, rest - rest / 2}});
}

/// Pads both ends of `waves`, which is [batch, time]. With `reflects`, each wave is mirrored at its own end.
Tensor with_margins(const Tensor& waves, const Tensor& lengths, std::int64_t margin, bool reflects) {
  if (!reflects || waves.elements() == 0) return pad(waves, {{}, {margin, margin}});
  const Tensor last = lengths.defined() ? expand_dims(maximum(lengths.to(waves.device()) - 1, 0), 1)
                                        : full({1, 1}, waves.shape()[1] - 1, {int64, waves.device()});
  const Tensor places = arange(-margin, waves.shape()[1] + margin, 1, {int64, waves.device()});
  return take_along_axis(waves, last - abs(remainder(places, 2 * last) - last), 1);
}

/// Cuts [batch, time] into [batch, frames, size]. Frames are gathered in whole blocks of samples, which are
/// faster to copy than single samples.
Tensor framed(const Tensor& waves, std::int64_t frames, const Framing& framing) {
  const std::int64_t batch = waves.shape()[0], block = std::gcd(framing.size, framing.hop);
  const std::int64_t count = waves.shape()[1] / block;
  const Tensor blocks = reshape(slice(waves, 1, {.stop = count * block}), {batch, count, block});
  const ArangeOptions there{int64, waves.device()};
  const Tensor places =
      expand_dims(arange(frames, there) * (framing.hop / block), 1) + arange(framing.size / block, there);
  return reshape(take(blocks, places, 1), {batch, frames, framing.size});
}

Tensor spectra(const Tensor& waves, const Framing& framing, const StftOptions& options) {
  const AxesIgnored axes_ignored;
  const auto [size, window, hop, margin] = framing;
  const Shape batch = waves.shape().slice(0, waves.rank() - 1);
  const std::int64_t time = waves.shape()[-1], frames = time > 0 ? (time + 2 * margin - size) / hop + 1 : 0;
  const Tensor lengths = waves.rank() == 2 ? waves.lengths() : Tensor();
  const Tensor rows = reshape(fill_padding(waves).to(compute_type(waves.dtype())), {batch.elements(), time});
  const Tensor y = rfft(framed(with_margins(rows, lengths, margin, options.reflect), frames, framing) *
                        window_for(rows, framing, options.window));
  Tensor all = reshape(y, join(batch, y.shape().slice(1, 4)));
  if (!lengths.defined()) return all;
  return padded_to(all,
                   where(lengths > 0, maximum(floor_divide(lengths + (2 * margin - size), hop) + 1, 0), 0));
}

/// Returns the result of stft() in the compute type.
Tensor wide_stft(const Tensor& waves, const StftOptions& options) {
  const Tensor y = spectra(waves, Framing(waves, options), options);
  if (waves.rank() == 2 && waves.lengths().defined()) return map_samples("stft", waves, y);
  return map_axes("stft", waves, y, AxisMap::kept(waves.rank() - 1));
}

Tensor wide_spectrogram(const Tensor& waves, const StftOptions& options, double power) {
  const Tensor y = wide_stft(waves, options);
  if (power == 2) return square(select(y, -1, 0)) + square(select(y, -1, 1));
  const Tensor magnitude = norm(y, -1), is_silent = magnitude == 0;
  return power == 1 ? magnitude : where(is_silent, 0, pow(where(is_silent, 1, magnitude), power));
}

/// Converts `y` to the type of `waves`. Under mixed precision `y` stays float32, because powers span a wider
/// range than float16 holds.
Tensor like_waves(const Tensor& y, const Tensor& waves) {
  return are_mixed(y.dtype(), waves.dtype()) ? y : y.to(waves.dtype());
}

// Slaney's scale is linear up to 1 kHz, which is 15 mels, and logarithmic above.
constexpr double corner_hertz = 1000, corner_mels = 15, log_per_mel = 0.06875177742094912;  // log(6.4) / 27

double to_mels(double hertz, bool htk) {
  if (htk) return 2595 * std::log10(1 + hertz / 700);
  return hertz < corner_hertz ? hertz * corner_mels / corner_hertz
                              : corner_mels + std::log(hertz / corner_hertz) / log_per_mel;
}

Tensor to_hertz(const Tensor& mels, bool htk) {
  if (htk) return 700 * expm1(mels * (std::numbers::ln10 / 2595));
  return where(mels < corner_mels, mels * (corner_hertz / corner_mels),
               corner_hertz * exp(log_per_mel * (mels - corner_mels)));
}

}  // namespace

Tensor stft(const Tensor& waves, const StftOptions& options) {
  return like_waves(wide_stft(waves, options), waves);
}

Tensor spectrogram(const Tensor& waves, const StftOptions& options, double power) {
  if (!(power > 0)) fail<ValueError>("spectrogram: got a power of {}, expected a number above 0", power);
  return like_waves(wide_spectrogram(waves, options, power), waves);
}

Tensor mel_filters(double sample_rate, std::int64_t n_fft, const MelOptions& options,
                   const TensorOptions& result) {
  require_floating("mel_filters", result.dtype);
  const double top = options.fmax.value_or(sample_rate / 2);
  if (!(options.fmin >= 0 && options.fmin < top && sample_rate > 0 && std::isfinite(sample_rate + top))) {
    fail<ValueError>(
        "mel_filters: got an fmin of {}, an fmax of {} and a sample rate of {}, expected 0 <= fmin < fmax "
        "and a rate above 0",
        options.fmin, top, sample_rate);
  }
  if (n_fft < 1 || options.n_mels < 1)
    fail<ValueError>("mel_filters: got an n_fft of {} and {} mels, expected at least 1", n_fft,
                     options.n_mels);
  const AxesIgnored axes_ignored;
  const ArangeOptions there{float64, result.device};
  const double low = to_mels(options.fmin, options.htk);
  const double step = (to_mels(top, options.htk) - low) / static_cast<double>(options.n_mels + 1);
  const Tensor edges = to_hertz(arange(options.n_mels + 2, there) * step + low, options.htk);
  const auto edge = [&](std::int64_t i) { return slice(edges, 0, {i, i + options.n_mels}); };
  const Tensor hertz =
      expand_dims(arange(n_fft / 2 + 1, there) * (sample_rate / static_cast<double>(n_fft)), 1);
  const Tensor triangles =
      relu(minimum((hertz - edge(0)) / (edge(1) - edge(0)), (edge(2) - hertz) / (edge(2) - edge(1))));
  return (options.normalize ? triangles * (2 / (edge(2) - edge(0))) : triangles)
      .to(result.dtype)
      .set_requires_grad(result.requires_grad);
}

Tensor mel_spectrogram(const Tensor& waves, double sample_rate, const StftOptions& frames,
                       const MelOptions& filters) {
  const Tensor mels = [&] {
    const PrecisionScope precision(PrecisionPolicy::full);
    const Tensor power = wide_spectrogram(waves, frames, 2);
    return matmul(power, mel_filters(sample_rate, frames.n_fft, filters, like(power)));
  }();
  return like_waves(mels, waves);
}

}  // namespace tare
