// Decodes audio into a tensor, with the rate, channels and length that the options ask for.
#include <tare/data/audio.h>

#include "base/fail.h"
#include "files/host_tensor.h"
#include "media/audio/stream.h"

namespace tare::data {
namespace {

/// Limits the first allocation, in case a header lies about the length. It is a little more than MP3 at 64
/// kbit/s.
constexpr std::int64_t likely_samples_per_byte = 16;

void check_options(std::string_view function, const AudioOptions& options) {
  const auto require = [&](std::string_view name, std::optional<std::int64_t> value, std::int64_t most) {
    if (value && (*value < 1 || *value > most))
      fail<ValueError>("{}: got {} for {}, expected 1 to {}", function, *value, name, with_commas(most));
  };
  require("rate", options.rate, INT32_MAX);
  require("channels", options.channels, max_audio_channels);
  require("max_samples", options.max_samples, std::int64_t{1} << 48);
  require("frames", options.frames, options.max_samples / options.channels.value_or(1));
}

std::unique_ptr<AudioStream> open(AudioInput& input, const AudioOptions& options) {
  std::unique_ptr<AudioStream> stream =
      check_container(input) == Media::mp3 ? open_mp3(input) : open_sndfile(input);
  if (options.channels && options.channels != stream->channels && stream->channels > 1)
    stream = mix_down(std::move(stream));
  const std::int64_t rate = options.rate.value_or(stream->rate);
  if (rate == stream->rate) return stream;
  if (std::max(rate, stream->rate) > std::min(rate, stream->rate) * max_rate_ratio) {
    fail<FileError>("{}: its rate of {} Hz differs from {} Hz by more than {} times, which is the limit",
                    input.name(), stream->rate, rate, max_rate_ratio);
  }
  return resample(std::move(stream), rate);
}

[[noreturn]] void too_long(const AudioInput& input, std::int64_t most_frames) {
  fail<FileError>(
      "{}: the sound would have more than {} frames; cut it with the option `frames`, or raise the option "
      "`max_samples`",
      input.name(), with_commas(most_frames));
}

Tensor read_exactly(AudioStream& stream, std::int64_t frames) {
  Tensor samples = host_tensor({frames, stream.channels}, float32);
  const std::span<float> out = memory_of<float>(samples);
  std::ranges::fill(out.subspan(stream.read(out) * stream.channels), 0.0F);
  return samples;
}

/// Returns a tensor of `frames` frames that starts with the first `kept` frames of `samples`.
Tensor regrown(const Tensor& samples, std::int64_t kept, std::int64_t frames) {
  const std::int64_t channels = samples.shape()[1];
  Tensor result = host_tensor({frames, channels}, float32);
  std::ranges::copy(memory_of<float>(samples).first(kept * channels), memory_of<float>(result).begin());
  return result;
}

/// Decodes the whole stream. A plausible length in the header needs only one allocation. Otherwise the buffer
/// grows with what is actually decoded.
Tensor read_all(const AudioInput& input, AudioStream& stream, std::int64_t most_frames) {
  if (stream.frames > most_frames) too_long(input, most_frames);
  const std::int64_t channels = stream.channels;
  const std::int64_t likely = static_cast<std::int64_t>(input.size()) * likely_samples_per_byte / channels;
  std::int64_t room = std::min(stream.frames.value_or(most_frames), likely), done = 0;
  Tensor samples = host_tensor({room, channels}, float32);
  for (std::vector<float> next(channels);;) {
    if (done < room) done += stream.read(memory_of<float>(samples).subspan(done * channels));
    if (done < room) return regrown(samples, done, done);
    if (stream.read(next) == 0) return samples;
    if (done == most_frames) too_long(input, most_frames);
    room = std::min(2 * room + 1, stream.frames > done ? *stream.frames : most_frames);
    samples = regrown(samples, done, room);
    std::ranges::copy(next, memory_of<float>(samples).subspan(done++ * channels).begin());
  }
}

Tensor repeated(const Tensor& mono, std::int64_t channels) {
  Tensor result = host_tensor({mono.shape()[0], channels}, float32);
  float* out = memory_of<float>(result).data();
  for (const float sample : memory_of<float>(mono)) out = std::fill_n(out, channels, sample);
  return result;
}

Audio decode(AudioInput input, const AudioOptions& options) {
  const std::unique_ptr<AudioStream> stream = open(input, options);
  const std::int64_t channels = options.channels.value_or(stream->channels);
  const std::int64_t most_frames = options.max_samples / channels;
  if (options.frames > most_frames) too_long(input, most_frames);
  const Tensor samples =
      options.frames ? read_exactly(*stream, *options.frames) : read_all(input, *stream, most_frames);
  return {channels == stream->channels ? samples : repeated(samples, channels), stream->rate};
}

}  // namespace

Audio read_audio(const std::string& path, const AudioOptions& options) {
  check_options("read_audio", options);
  const SourceFile file(path);
  return decode(AudioInput(file), options);
}

Audio decode_audio(std::span<const std::byte> bytes, const AudioOptions& options) {
  check_options("decode_audio", options);
  return decode({"decode_audio", bytes}, options);
}

Audio decode_audio(const Tensor& bytes, const AudioOptions& options) {
  const Tensor host = encoded_bytes("decode_audio", bytes);
  return decode_audio(memory_of(host), options);
}

}  // namespace tare::data
