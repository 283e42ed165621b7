#include <cstring>

#include "cache/format.h"
#include "files/checksum.h"
#include "files/files.h"
#include "fuzz/fuzz.h"

void tare::test::fuzz(const std::string& path, std::span<const std::byte> bytes) {
  const std::shared_ptr<std::byte> memory = SourceFile(path).map();
  // With the right checksum, or no change to the description would get past it.
  if (std::uint64_t length = 0; bytes.size() >= 16) {
    std::byte* tail = memory.get() + bytes.size() - 16;
    std::memcpy(&length, tail + 8, 8);
    length = std::min<std::uint64_t>(length, bytes.size() - 16);
    const std::uint64_t checksum = crc32_of({tail - length, length});
    std::memcpy(tail, &checksum, 8);
  }
  const data::Dataset samples = data::Stage::make(data::cached_stage({memory, bytes.size()}, path));
  for (const data::Sample& sample : samples.skip_errors()) to_string(sample);
  for (const data::Batch& batch : samples.batch(3)) to_string(batch);
}
