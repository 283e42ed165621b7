#pragma once

#include <exception>

#include "files/files.h"
#include "media/signature.h"

namespace tare::data {

/// The bytes of a sound, from memory or from a file. A file is read a window at a time, so a clip takes one
/// system call, and most of a long recording that is cut takes none.
class AudioInput {
 public:
  AudioInput(std::string name, ByteSpan bytes);
  explicit AudioInput(const SourceFile& file);

  const std::string& name() const { return name_; }
  std::uint64_t size() const { return size_ - origin_; }

  static constexpr std::size_t window_bytes = std::size_t{128} << 10;
  /// Up to window_bytes, or as many as there are. They last until the next call.
  ByteSpan at(std::uint64_t offset, std::size_t count);
  /// Offsets then start after these bytes.
  void drop_front(std::uint64_t count) { origin_ += std::min(count, size()); }
  /// read() then gives 0xFF for these four bytes.
  void saturate(std::uint64_t offset) { saturated_ = offset; }

  // For the callbacks of C libraries, which no exception may cross. It waits for rethrow().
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
