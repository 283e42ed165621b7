// A sound is read through a chain of streams: a decoder, then a mixer and a resampler if they are needed.
// Each pulls only as much from the one before as it is asked for.
#pragma once

#include "media/audio/input.h"

namespace tare::data {

inline constexpr std::int64_t max_audio_channels = 1024;
/// Between the rate of a file and that asked for, either way.
inline constexpr std::int64_t max_rate_ratio = 256;

class AudioStream {
 public:
  AudioStream() = default;
  virtual ~AudioStream() = default;
  AudioStream(const AudioStream&) = delete;
  AudioStream& operator=(const AudioStream&) = delete;

  /// Fills `out` with whole frames, and returns how many. They are fewer only at the end.
  virtual std::int64_t read(std::span<float> out) = 0;

  std::int64_t rate = 0, channels = 0;
  std::optional<std::int64_t> frames;  ///< As the header has it. A decoder that finds fewer fails.
};

/// Skips any ID3 tags, and refuses other formats and what the decoders would silently cut short.
Media check_container(AudioInput& input);

std::unique_ptr<AudioStream> open_sndfile(AudioInput& input);
std::unique_ptr<AudioStream> open_mp3(AudioInput& input);

/// One channel, the mean of all.
std::unique_ptr<AudioStream> mix_down(std::unique_ptr<AudioStream> source);
std::unique_ptr<AudioStream> resample(std::unique_ptr<AudioStream> source, std::int64_t rate);

}  // namespace tare::data
