#include "weights/checksums.h"

#include <zlib.h>

#include "files/printable.h"
#include "runtime/fail.h"

namespace tare::nn {
namespace {

std::uint32_t checksum_of(const SourceFile& file, std::uint64_t start, std::uint64_t end) {
  std::vector<std::byte> buffer(std::min<std::uint64_t>(end - start, (1_MiB).count()));
  std::uint32_t checksum = 0;
  for (; start < end; start += buffer.size()) {
    const auto part = std::span(buffer).first(std::min<std::uint64_t>(buffer.size(), end - start));
    file.read(start, part);
    checksum = add_to_checksum(checksum, part);
  }
  return checksum;
}

}  // namespace

TensorInfo checksums_tensor(std::size_t count) {
  return {"tare.checksums", uint8, {static_cast<std::int64_t>(count) + 1, sizeof(std::uint32_t)}};
}

std::uint32_t add_to_checksum(std::uint32_t so_far, std::span<const std::byte> bytes) {
  return bytes.empty() ? so_far : crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

void verify_checksums(const SourceFile& file, const Header& header) {
  const std::vector<TensorInfo>& tensors = header.info.tensors;
  const TensorInfo expected = checksums_tensor(std::max<std::size_t>(tensors.size(), 1) - 1);
  if (tensors.empty() || tensors.back().name != expected.name || tensors.back().dtype != expected.dtype ||
      tensors.back().shape != expected.shape) {
    fail<FileError>("{}: the checkpoint is damaged: its checksums are missing", file.path());
  }
  std::vector<std::uint32_t> stored(tensors.size());
  file.read(header.offsets.back(), std::as_writable_bytes(std::span(stored)));
  for (std::size_t i = 0; i < stored.size(); ++i) {
    if (stored[i] == checksum_of(file, i == 0 ? 0 : header.offsets[i - 1], header.offsets[i])) continue;
    fail<FileError>("{}: the checkpoint is damaged: {} does not match its checksum", file.path(),
                    i == 0 ? "its header" : text("'{}'", data::printable(tensors[i - 1].name)));
  }
}

}  // namespace tare::nn
