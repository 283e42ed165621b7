// Writes 16-bit WAV files.
#include <tare/data/audio.h>

#include <cmath>

#include "base/fail.h"
#include "media/audio/stream.h"

namespace tare::data {
namespace {

/// Little-endian, as the machine is.
struct WavHeader {
  char riff[4] = {'R', 'I', 'F', 'F'};
  std::uint32_t riff_bytes = 0;
  char wave_fmt[8] = {'W', 'A', 'V', 'E', 'f', 'm', 't', ' '};
  std::uint32_t fmt_bytes = 16;
  std::uint16_t encoding = 1, channels = 0;
  std::uint32_t rate = 0, bytes_per_second = 0;
  std::uint16_t frame_bytes = 0, bits = 16;
  char data[4] = {'d', 'a', 't', 'a'};
  std::uint32_t data_bytes = 0;
};
static_assert(sizeof(WavHeader) == 44);

}  // namespace

void write_wav(const std::string& path, const Audio& audio) {
  const Tensor& samples = audio.samples;
  if (!is_floating(samples.dtype()))
    fail<TypeError>("write_wav: got {}, expected floating point", samples.dtype());
  if (samples.rank() != 2 || samples.shape()[1] < 1 || samples.shape()[1] > max_audio_channels) {
    fail<ShapeError>("write_wav: got {}, expected [frames, channels] with 1 to {} channels", samples.shape(),
                     max_audio_channels);
  }
  const std::int64_t frame_bytes = 2 * samples.shape()[1], data_bytes = 2 * samples.elements();
  if (audio.rate < 1 || audio.rate > INT32_MAX / frame_bytes)
    fail<ValueError>("write_wav: got a rate of {}, expected 1 to {}", audio.rate, INT32_MAX / frame_bytes);
  if (data_bytes + sizeof(WavHeader) > UINT32_MAX)
    fail<ValueError>("write_wav: {} is more than the 4 GiB that a WAV file holds", samples.shape());

  std::vector<std::int16_t> levels;
  levels.reserve(samples.elements());
  for (const float sample : samples.to_vector<float>()) {
    if (std::isnan(sample)) fail<ValueError>("write_wav: sample {} is not a number", levels.size());
    levels.push_back(static_cast<std::int16_t>(std::lrint(std::clamp(sample * 32768, -32768.0F, 32767.0F))));
  }
  const WavHeader header = {.riff_bytes = static_cast<std::uint32_t>(data_bytes + sizeof(WavHeader) - 8),
                            .channels = static_cast<std::uint16_t>(samples.shape()[1]),
                            .rate = static_cast<std::uint32_t>(audio.rate),
                            .bytes_per_second = static_cast<std::uint32_t>(audio.rate * frame_bytes),
                            .frame_bytes = static_cast<std::uint16_t>(frame_bytes),
                            .data_bytes = static_cast<std::uint32_t>(data_bytes)};
  ReplacementFile file(path);
  file.write(std::as_bytes(std::span(&header, 1)));
  file.write(std::as_bytes(std::span(levels)));
  file.commit();
}

}  // namespace tare::data
