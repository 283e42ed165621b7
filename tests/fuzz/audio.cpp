#include <tare/data/audio.h>

#include "fuzz/fuzz.h"

void tare::test::fuzz(const std::string& path, std::span<const std::byte> bytes) {
  constexpr std::int64_t few = 1 << 20;  // A small file can rightly hold hours of silence.
  const data::AudioOptions choices[] = {
      {.max_samples = few},
      {.rate = 16000, .channels = 1, .frames = 2000, .max_samples = few},
      {.rate = 11025, .channels = 2, .max_samples = few},
  };
  const data::AudioOptions& options = choices[bytes.size() % std::size(choices)];
  bytes.size() % 2 == 0 ? data::decode_audio(bytes, options) : data::read_audio(path, options);
}
