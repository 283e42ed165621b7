// Sound from WAV, AIFF, FLAC, Ogg and MP3 files.
//
//   data::Audio clip = data::read_audio("yes.flac", {.rate = 16000, .channels = 1, .frames = 16000});
//   clip.samples;   // float32 [16000, 1]
//
// It runs on the host and on the calling thread, so it suits map().
#pragma once

#include <tare/core/tensor.h>

namespace tare::data {

inline constexpr std::int64_t max_audio_samples = std::int64_t{1} << 31;

struct Audio {
  Tensor samples = {};    ///< float32 [frames, channels]. Whole numbers in a file are scaled to [-1, 1).
  std::int64_t rate = 0;  ///< Frames in a second.
};

/// Whatever is absent stays as the file has it.
struct AudioOptions {
  std::optional<std::int64_t> rate = {};
  /// If the file has another number, each channel is the mean of all those of the file.
  std::optional<std::int64_t> channels = {};
  /// At the new rate. A shorter file is padded with zeros, and the rest of a longer one is not decoded.
  std::optional<std::int64_t> frames = {};
  std::int64_t max_samples =
      max_audio_samples;  ///< Frames times channels. A file that gives more is refused.
};

/// The content decides the format. A damaged file is a FileError.
TARE_API Audio read_audio(const std::string& path, const AudioOptions& options = {});
TARE_API Audio decode_audio(std::span<const std::byte> bytes, const AudioOptions& options = {});
/// From uint8 [length].
TARE_API Audio decode_audio(const Tensor& bytes, const AudioOptions& options = {});

/// With 16 bits, so samples are clipped to [-1, 1). The file is replaced at once or not at all.
TARE_API void write_wav(const std::string& path, const Audio& audio);

}  // namespace tare::data
