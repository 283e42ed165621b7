#include "weights/checksums.h"

#include <charconv>

#include "base/fail.h"
#include "files/checksum.h"

namespace tare::nn {
namespace {

/// No JSON library writes the space after the first brace. If another tool saves the file again, perhaps with
/// new values but with Tare's metadata, the space disappears and the stale checksums are ignored.
constexpr std::string_view opening = R"({ "__metadata__":{"tare.checksums":")";
constexpr std::size_t digits = 8, first_digit = sizeof(std::uint64_t) + opening.size();

std::uint32_t checksum_of(std::string_view bytes) { return crc32_of(std::as_bytes(std::span(bytes))); }

std::string first_bytes(const SourceFile& file, std::uint64_t count) {
  std::string bytes(count, '\0');
  file.read(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

std::vector<std::uint32_t> of_checkpoint(const SourceFile& file, const Header& header) {
  const std::vector<TensorInfo>& tensors = header.info.tensors;
  const TensorInfo expected = checksums_tensor(std::max<std::size_t>(tensors.size(), 1) - 1);
  if (tensors.empty() || tensors.back().name != expected.name || tensors.back().stored_type != "U8" ||
      tensors.back().shape != expected.shape) {
    fail<FileError>("{}: the checkpoint is damaged: its checksums are missing", file.path());
  }
  std::vector<std::uint32_t> checksums(tensors.size());
  file.read(header.extents.back().offset, std::as_writable_bytes(std::span(checksums)));
  return checksums;
}

std::vector<std::uint32_t> from_digits(std::string_view all) {
  std::vector<std::uint32_t> checksums(all.size() / digits);
  for (std::size_t i = 0; i < checksums.size(); ++i)
    std::from_chars(&all[i * digits], &all[i * digits] + digits, checksums[i], 16);
  return checksums;
}

}  // namespace

TensorInfo checksums_tensor(std::size_t count) {
  return {"tare.checksums", uint8, {static_cast<std::int64_t>(count) + 1, sizeof(std::uint32_t)}};
}

std::string blank_checksums(std::size_t count) {
  return std::string(opening) + std::string((count + 1) * digits, '0') + "\",";
}

void write_checksums(const ReplacementFile& file, std::string_view header,
                     std::vector<std::uint32_t> checksums, bool is_checkpoint) {
  const std::size_t covered = is_checkpoint ? 0 : first_digit + (checksums.size() + 1) * digits;
  checksums.insert(checksums.begin(), checksum_of(header.substr(covered)));
  if (is_checkpoint) return file.write(std::as_bytes(std::span(checksums)));
  std::string all;
  for (const std::uint32_t checksum : checksums) all += text("{:08x}", checksum);
  file.write_at(first_digit, std::as_bytes(std::span(all)));
}

void read_checksums(const SourceFile& file, Header& header) {
  const std::string bytes =
      first_bytes(file, header.extents.empty() ? file.size() : header.extents[0].offset);
  std::string_view covered = bytes;
  std::vector<std::uint32_t> checksums;
  if (header.is_checkpoint) {
    checksums = of_checkpoint(file, header);
  } else if (covered.substr(sizeof(std::uint64_t)).starts_with(opening)) {
    const std::string_view all = covered.substr(first_digit, (header.extents.size() + 1) * digits);
    checksums = from_digits(all);
    covered.remove_prefix(first_digit + all.size());
  } else {
    return;
  }
  if (checksums.empty() || checksums[0] != checksum_of(covered)) {
    fail<FileError>("{}: the {} is damaged: its header does not match its checksum", file.path(),
                    header.is_checkpoint ? "checkpoint" : "file");
  }
  for (std::size_t i = 1; i < checksums.size(); ++i) header.extents[i - 1].checksum = checksums[i];
}

}  // namespace tare::nn
