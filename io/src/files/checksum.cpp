#include "files/checksum.h"

#include <isa-l/crc.h>

#include <vector>

#include "host/parallel.h"

namespace tare {

// ISA-L uses the processor's carry-less multiplication, which zlib does not.
std::uint32_t crc32_of(std::span<const std::byte> bytes, std::uint32_t so_far) {
  return bytes.empty()
             ? so_far
             : crc32_gzip_refl(so_far, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

std::uint32_t crc32_during(std::span<const std::byte> bytes, std::uint32_t so_far,
                           const std::function<void()>& transfer) {
  std::exception_ptr failure;
  parallel_for(2, std::ssize(bytes), [&](std::int64_t first, std::int64_t last) {
    try {
      if (first == 0) transfer();
    } catch (...) {
      failure = std::current_exception();
    }
    if (last == 2) so_far = crc32_of(bytes, so_far);
  });
  if (failure) std::rethrow_exception(failure);
  return so_far;
}

std::uint32_t crc32_of(const SourceFile& file, std::uint64_t offset, std::uint64_t count,
                       std::uint32_t so_far) {
  std::vector<std::byte> buffer(std::min<std::uint64_t>(count, 256 << 10));
  for (std::uint64_t done = 0; done < count; done += buffer.size()) {
    const auto piece = std::span(buffer).first(std::min<std::uint64_t>(buffer.size(), count - done));
    file.read(offset + done, piece);
    so_far = crc32_of(piece, so_far);
  }
  return so_far;
}

}  // namespace tare
