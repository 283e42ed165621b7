#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

struct gzFile_s;

namespace tare::data {

/// A file that is read once from start to end, and inflated if its content, whatever its name, is gzip.
/// Every failure is a FileError that names it.
class InputFile {
 public:
  explicit InputFile(std::string path);

  /// Fills `buffer`, or as much of it as the file has left. Returns how many bytes that was.
  std::size_t read(std::span<std::byte> buffer);
  /// No more than this can be read in all, so a header that claims more is wrong.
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
