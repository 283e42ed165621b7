// A sound is read through a chain of streams: a decoder, then a mixer and a resampler if they are needed.
// Each pulls only as much from the one before as it is asked for.
#pragma once

#include "media/audio/input.h"

namespace tare::data {

inline constexpr std::int64_t max_audio_channels = 1024;
/// The largest ratio, in either direction, between a file's rate and the requested rate.
inline constexpr std::int64_t max_rate_ratio = 256;

class AudioStream {
 public:
  AudioStream() = default;
  virtual ~AudioStream() = default;
  AudioStream(const AudioStream&) = delete;
  AudioStream& operator=(const AudioStream&) = delete;

  /// Fills `out` with whole frames, and returns their number. A short count means that the stream has ended.
  virtual std::int64_t read(std::span<float> out) = 0;

  std::int64_t rate = 0, channels = 0;
  /// The length from the header. A decoder throws if it finds fewer frames.
  std::optional<std::int64_t> frames;
};

/// Skips any ID3 tags, and returns the format. Throws for an unsupported format, or for truncation that the
/// decoders would not report.
Media check_container(AudioInput& input);

std::unique_ptr<AudioStream> open_sndfile(AudioInput& input);
std::unique_ptr<AudioStream> open_mp3(AudioInput& input);

/// Returns a mono stream that averages all the channels.
std::unique_ptr<AudioStream> mix_down(std::unique_ptr<AudioStream> source);
std::unique_ptr<AudioStream> resample(std::unique_ptr<AudioStream> source, std::int64_t rate);

}  // namespace tare::data
