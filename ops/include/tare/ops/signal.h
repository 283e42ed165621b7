// Fourier transforms and spectrograms, all differentiable. There is no complex type: a complex tensor is a
// real tensor whose last axis holds the real and imaginary parts, as `torch.view_as_real()` gives it.
//
//   Tensor power = mel_spectrogram(waves, 16000, {.n_fft = 400, .hop_length = 160}, {.n_mels = 80});
//   Tensor features = log(power + 1e-6);
//
// The names and defaults are librosa's. Unlike in librosa, frames come before frequencies, because Tare puts
// channels last. For torchaudio's defaults, set StftOptions::reflect and MelOptions::htk, and clear
// MelOptions::normalize.
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// Returns the discrete Fourier transform of a complex tensor of shape [..., n, 2], for any n.
TARE_API Tensor fft(const Tensor& x);
/// Returns the inverse Fourier transform of a complex tensor of shape [..., n, 2], divided by n so that it
/// undoes fft().
TARE_API Tensor ifft(const Tensor& x);
/// Returns the Fourier transform of a real tensor of shape [..., n], as a complex tensor of shape
/// [..., n / 2 + 1, 2].
TARE_API Tensor rfft(const Tensor& x);
/// Undoes rfft(), and returns a real tensor of shape [..., n]. If `n` is not given, it is assumed to be even:
/// `2 * (bins - 1)` for an input of shape [..., bins, 2].
TARE_API Tensor irfft(const Tensor& x, std::optional<std::int64_t> n = {});

/// Options that say how stft() and the spectrograms cut a wave into frames.
struct StftOptions {
  std::int64_t n_fft = 2048;  ///< The number of samples in a frame.
  /// The number of samples from one frame to the next. The default is a quarter of the window's length.
  std::optional<std::int64_t> hop_length = {};
  std::optional<std::int64_t> win_length = {};  ///< The length of the Hann window. The default is `n_fft`.
  /// An optional window to use instead of the Hann window. Any window shorter than `n_fft` is padded with
  /// zeros on both sides.
  Tensor window = {};
  bool center = true;  ///< If true, each end of the wave is padded by `n_fft / 2` samples.
  /// If true, `center` pads with a mirror image, as PyTorch does, instead of with zeros.
  bool reflect = false;
};

/// Returns the short-time Fourier transform of waves of shape [..., time], as a complex tensor of shape
/// [..., frames, n_fft / 2 + 1, 2]. In a padded batch of shape [batch, time], each wave gets the frames that
/// it would get alone, and its length becomes its number of frames.
TARE_API Tensor stft(const Tensor& waves, const StftOptions& options = {});
/// Returns the magnitudes of stft() raised to `power`, with the shape [..., frames, n_fft / 2 + 1]. Under
/// mixed precision the result is float32, because powers span a wider range than float16 holds.
TARE_API Tensor spectrogram(const Tensor& waves, const StftOptions& options = {}, double power = 2);

/// Options of the mel filter bank.
struct MelOptions {
  std::int64_t n_mels = 128;        ///< The number of filters.
  double fmin = 0;                  ///< The lowest frequency, in hertz.
  std::optional<double> fmax = {};  ///< The highest frequency. The default is half the sample rate.
  bool htk = false;       ///< If true, uses HTK's mel scale, as torchaudio does, instead of Slaney's.
  bool normalize = true;  ///< If true, all filters have the same area. Otherwise each has a peak of 1.
};

/// Returns a bank of triangular mel filters, as a matrix of shape [n_fft / 2 + 1, n_mels].
TARE_API Tensor mel_filters(double sample_rate, std::int64_t n_fft, const MelOptions& options = {},
                            const TensorOptions& result = {});
/// Returns the power spectrogram of `waves` multiplied by mel_filters(), with the shape
/// [..., frames, n_mels].
TARE_API Tensor mel_spectrogram(const Tensor& waves, double sample_rate, const StftOptions& frames = {},
                                const MelOptions& filters = {});

}  // namespace tare
