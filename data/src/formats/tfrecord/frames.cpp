#include "formats/tfrecord/frames.h"

#include <nmmintrin.h>

#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "base/fail.h"
#include "files/input_file.h"

namespace tare::data {
namespace {

constexpr std::size_t buffer_bytes = 1U << 16U;
constexpr std::size_t checksum_bytes = sizeof(std::uint32_t);

template <class T>
T load(std::span<const std::byte> bytes) {
  T value = 0;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

bool ends_with_its_checksum(std::span<const std::byte> bytes) {
  return record_checksum(bytes.first(bytes.size() - checksum_bytes)) ==
         load<std::uint32_t>(bytes.last(checksum_bytes));
}

bool starts_gzip_or_zlib(std::span<const std::byte> start) {
  if (start.size() < 2) return false;
  const auto first = std::to_integer<unsigned>(start[0]), second = std::to_integer<unsigned>(start[1]);
  return (first == 0x1F && second == 0x8B) ||
         ((first & 0x8FU) == Z_DEFLATED && (first * 256 + second) % 31 == 0);
}

}  // namespace

std::uint32_t record_checksum(std::span<const std::byte> bytes) {
  std::uint64_t wide = UINT32_MAX;
  for (; bytes.size() >= sizeof wide; bytes = bytes.subspan(sizeof wide))
    wide = _mm_crc32_u64(wide, load<std::uint64_t>(bytes));
  auto crc = static_cast<std::uint32_t>(wide);
  for (const std::byte byte : bytes) crc = _mm_crc32_u8(crc, std::to_integer<std::uint8_t>(byte));
  return std::rotr(~crc, 15) + 0xA282EAD8U;
}

bool is_frame_header(std::span<const std::byte> start) {
  return start.size() >= frame_header_bytes && ends_with_its_checksum(start.first(frame_header_bytes));
}

FrameStream::FrameStream(const std::string& path) : file_(path), buffer_(buffer_bytes) {
  ready_ = read_file(buffer_);
  is_compressed_ = !is_frame_header(ready_) && starts_gzip_or_zlib(ready_);
  if (!is_compressed_) return;
  ready_ = {};
  offset_ = 0;
  compressed_.resize(buffer_bytes);
  constexpr int either_header = 32;
  if (inflateInit2(&zlib_, MAX_WBITS + either_header) != Z_OK) throw std::bad_alloc();
}

std::span<std::byte> FrameStream::read_file(std::span<std::byte> buffer) {
  buffer = buffer.first(std::min(buffer.size(), file_.size() - offset_));
  file_.read(offset_, buffer);
  offset_ += buffer.size();
  return buffer;
}

// Returns the bytes before any damage first, and throws on the following call.
std::span<std::byte> FrameStream::inflate_more() {
  zlib_.next_out = reinterpret_cast<Bytef*>(buffer_.data());
  zlib_.avail_out = buffer_bytes;
  while (zlib_.avail_out == buffer_bytes) {
    if (status_ == Z_BUF_ERROR) fail<ValueError>("the file is truncated: its compressed stream ends early");
    if (status_ != Z_OK && status_ != Z_STREAM_END)
      fail<ValueError>("the file is damaged: its compressed stream does not decode, or fails its checksum");
    if (zlib_.avail_in == 0) {
      zlib_.next_in = reinterpret_cast<Bytef*>(compressed_.data());
      zlib_.avail_in = read_file(compressed_).size();
    }
    if (status_ == Z_STREAM_END) {
      if (zlib_.avail_in == 0) break;
      inflateReset(&zlib_);  // Files that were joined with cat.
    }
    status_ = inflate(&zlib_, Z_NO_FLUSH);
  }
  return std::span(buffer_).first(buffer_bytes - zlib_.avail_out);
}

std::size_t FrameStream::read(std::span<std::byte> buffer) {
  std::size_t done = 0;
  while (done < buffer.size()) {
    if (ready_.empty()) {
      if (!is_compressed_ && buffer.size() - done >= buffer_bytes)
        return done + read_file(buffer.subspan(done)).size();
      ready_ = is_compressed_ ? inflate_more() : read_file(buffer_);
      if (ready_.empty()) break;
    }
    const std::size_t count = std::min(ready_.size(), buffer.size() - done);
    std::memcpy(&buffer[done], ready_.data(), count);
    ready_ = ready_.subspan(count);
    done += count;
  }
  return done;
}

std::uint64_t FrameStream::most_left() const {
  constexpr std::uint64_t held_by_zlib = 8;
  const std::uint64_t unread = file_.size() - offset_;
  return ready_.size() +
         (is_compressed_ ? (unread + zlib_.avail_in + held_by_zlib) * max_deflate_ratio : unread);
}

bool FrameReader::read_frame() {
  std::array<std::byte, frame_header_bytes> header{};
  const std::size_t count = stream_.read(header);
  if (count == 0) return false;
  if (count < header.size()) fail<ValueError>("the file is truncated: it ends within the record's length");
  if (!is_frame_header(header)) {
    fail<ValueError>("{}: the record's length fails its checksum, so the rest cannot be read",
                     place_ == 1 ? "not a TFRecord file, or a damaged one" : "the file is damaged");
  }
  const auto length = load<std::uint64_t>(header);
  const auto truncated = [&] {
    fail<ValueError>("the file is truncated: it ends within the record's {} bytes", std::to_string(length));
  };
  if (length > stream_.most_left()) truncated();
  if (length > longest_record)
    fail<ValueError>("the record has {} bytes, but the limit is {}", length, longest_record);
  frame_.resize(length + checksum_bytes);
  if (stream_.read(frame_) < frame_.size()) truncated();
  return true;
}

std::optional<std::span<const std::byte>> FrameReader::next() {
  if (std::exchange(has_ended_, true)) return std::nullopt;
  ++place_;
  try {
    if (!read_frame()) return std::nullopt;
  } catch (const ValueError& error) {
    refuse(error.what());
  }
  has_ended_ = false;
  if (!ends_with_its_checksum(frame_)) refuse("the record is damaged: its bytes fail their checksum");
  return std::span(frame_).first(frame_.size() - checksum_bytes);
}

void FrameReader::refuse(std::string_view cause) const {
  fail<FileError>("{}, record {}: {}", path_, place_, cause);
}

}  // namespace tare::data
