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

/// Reads the decompressed bytes of a TFRecord file. InputFile is not used, because it does not support zlib
/// streams, and would mistake a first record of length 0x8b1f for gzip. Errors are ValueErrors whose messages
/// have only the cause.
class FrameStream {
 public:
  explicit FrameStream(const std::string& path);
  ~FrameStream() { inflateEnd(&zlib_); }
  FrameStream(const FrameStream&) = delete;
  FrameStream& operator=(const FrameStream&) = delete;

  /// Fills `buffer`, or as much of it as the file has left. Returns how many bytes that was.
  std::size_t read(std::span<std::byte> buffer);
  /// Returns an upper bound on the bytes that remain.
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

  /// Returns the next record, which is valid until the next call. After a checksum error in a record's data,
  /// reading can continue. After any other error, the file has ended.
  std::optional<std::span<const std::byte>> next();
  /// Returns the number of the latest record, counting from 1.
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
