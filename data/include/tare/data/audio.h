// Reads WAV, AIFF, FLAC, Ogg and MP3 files, and writes WAV files. See docs/reference/media-files.md.
//
//   data::Audio clip = data::read_audio("yes.flac", {.rate = 16000, .channels = 1, .frames = 16000});
//   clip.samples;   // float32 [16000, 1]
//
// These functions run on the host and on the calling thread. They are thread-safe, so call them in
// Dataset::map().
#pragma once

#include <tare/core/tensor.h>

namespace tare::data {

/// The default of AudioOptions::max_samples.
inline constexpr std::int64_t max_audio_samples = std::int64_t{1} << 31;

/// Decoded audio. A frame holds one sample for each channel.
struct Audio {
  Tensor samples = {};    ///< float32 `[frames, channels]`. Integer samples in a file are scaled to [-1, 1).
  std::int64_t rate = 0;  ///< The sample rate, in Hz.
};

/// Options for read_audio() and decode_audio(). An absent option keeps the file's own value.
struct AudioOptions {
  /// Resample to this rate in Hz, which may differ from the file's rate by a factor of up to 256. Resampling
  /// uses libsoxr's high-quality setting.
  std::optional<std::int64_t> rate = {};
  /// The number of channels to return, up to 1,024. If the file has a different number, its channels are
  /// averaged, and that average is copied to every channel of the result.
  std::optional<std::int64_t> channels = {};
  /// The number of frames to return, counted after resampling. A shorter file is padded with zeros. A longer
  /// file is cut, and the rest of it is not decoded.
  std::optional<std::int64_t> frames = {};
  /// The most samples (frames times channels) to return. A file that would exceed it throws a FileError.
  std::int64_t max_samples = max_audio_samples;
};

/// Reads an audio file. The format is detected from the content, not the name. A damaged or unsupported file
/// throws a FileError.
TARE_API Audio read_audio(const std::string& path, const AudioOptions& options = {});
/// Decodes an audio file that is already in memory. See read_audio().
TARE_API Audio decode_audio(std::span<const std::byte> bytes, const AudioOptions& options = {});
/// Decodes an audio file whose bytes are in a uint8 `[length]` tensor. See read_audio().
TARE_API Audio decode_audio(const Tensor& bytes, const AudioOptions& options = {});

/// Writes a 16-bit PCM WAV file. Samples are clipped to [-1, 1). An existing file is replaced atomically.
TARE_API void write_wav(const std::string& path, const Audio& audio);

}  // namespace tare::data
