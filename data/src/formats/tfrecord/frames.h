// Each record of a TFRecord file is a 64-bit length, its checksum, that many bytes, and their checksum. The
// whole may be compressed.
#pragma once

#include <zlib.h>

#include <optional>
#include <vector>

#include "files/files.h"

namespace tare::data {

inline constexpr std::size_t frame_header_bytes = 12;
inline constexpr std::uint64_t longest_record = (1ULL << 31U) - 1;  ///< Protobuf allows no more.

/// CRC32C, masked as TensorFlow stores it.
std::uint32_t record_checksum(std::span<const std::byte> bytes);

/// Whether `start` begins with a length and its checksum.
bool is_frame_header(std::span<const std::byte> start);

/// The bytes of a TFRecord file, inflated. It is not an InputFile, which knows no zlib streams, and would
/// take a first record of 0x8b1f bytes for gzip. Errors are ValueErrors that give only the cause.
class FrameStream {
 public:
  explicit FrameStream(const std::string& path);
  ~FrameStream() { inflateEnd(&zlib_); }
  FrameStream(const FrameStream&) = delete;
  FrameStream& operator=(const FrameStream&) = delete;

  /// Fills `buffer`, or as much of it as the file has left. Returns how many bytes that was.
  std::size_t read(std::span<std::byte> buffer);
  /// No more than this can still be read.
  std::uint64_t most_left() const;

 private:
  std::span<std::byte> read_file(std::span<std::byte> buffer);
  std::span<std::byte> inflate_more();

  SourceFile file_;
  std::uint64_t offset_ = 0;
  bool is_compressed_ = false;
  z_stream zlib_ = {};
  int status_ = Z_OK;
  std::vector<std::byte> compressed_, buffer_;
  std::span<std::byte> ready_;
};

class FrameReader {
 public:
  explicit FrameReader(const std::string& path) : path_(path), stream_(path) {}

  /// Valid until the next call. After an error in a record's bytes it goes on, and after others it has ended.
  std::optional<std::span<const std::byte>> next();
  /// Of the latest record, from 1.
  std::int64_t place() const { return place_; }
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  bool read_frame();

  std::string path_;
  FrameStream stream_;
  std::vector<std::byte> frame_;  ///< The record, then its checksum.
  std::int64_t place_ = 0;
  bool has_ended_ = false;
};

}  // namespace tare::data
