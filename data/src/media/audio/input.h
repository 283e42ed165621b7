#pragma once

#include <exception>

#include "files/files.h"
#include "media/signature.h"

namespace tare::data {

/// The bytes of an audio file, in memory or on disk. A file is read one window at a time, so a short clip
/// needs one system call, and the unused end of a long recording is never read.
class AudioInput {
 public:
  AudioInput(std::string name, ByteSpan bytes);
  explicit AudioInput(const SourceFile& file);

  const std::string& name() const { return name_; }
  std::uint64_t size() const { return size_ - origin_; }

  static constexpr std::size_t window_bytes = std::size_t{128} << 10;
  /// Returns `count` bytes, limited by window_bytes and the end of the file. They are valid until the next
  /// call.
  ByteSpan at(std::uint64_t offset, std::size_t count);
  /// Skips `count` bytes, so that offset 0 refers to the byte after them.
  void drop_front(std::uint64_t count) { origin_ += std::min(count, size()); }
  /// Makes read() return 0xFF for the four bytes at `offset`.
  void saturate(std::uint64_t offset) { saturated_ = offset; }

  // These serve as callbacks for C libraries, which exceptions must not cross. An error is saved for
  // rethrow().
  std::int64_t read(void* destination, std::int64_t count) noexcept;
  std::int64_t seek(std::int64_t offset, int whence) noexcept;
  std::int64_t position() const noexcept { return position_; }
  void rethrow() const;

 private:
  std::string name_;
  const SourceFile* file_ = nullptr;
  std::uint64_t size_, origin_ = 0;
  std::unique_ptr<std::byte[]> buffer_;
  ByteSpan window_;
  std::uint64_t window_start_ = 0;
  std::optional<std::uint64_t> saturated_;
  std::int64_t position_ = 0;
  std::exception_ptr error_;
};

}  // namespace tare::data
