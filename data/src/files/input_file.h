#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

struct gzFile_s;

namespace tare::data {

/// The deflate format cannot compress data by more than this factor.
inline constexpr std::uint64_t max_deflate_ratio = 1032;

/// Reads a file once from start to end, and decompresses it if its content is gzip. Every failure throws a
/// FileError that names the file.
class InputFile {
 public:
  explicit InputFile(std::string path);

  /// Fills `buffer`, or as much of it as the file has left. Returns how many bytes that was.
  std::size_t read(std::span<std::byte> buffer);
  /// Returns an upper bound on the total bytes that can be read, for rejecting headers that claim more.
  std::size_t most_bytes() const { return most_bytes_; }

 private:
  struct Close {
    void operator()(gzFile_s* file) const;
  };

  std::string path_;
  std::unique_ptr<gzFile_s, Close> file_;
  std::size_t most_bytes_ = 0;
};

}  // namespace tare::data
