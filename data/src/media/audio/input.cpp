#include "media/audio/input.h"

#include <cstdio>
#include <cstring>

namespace tare::data {

AudioInput::AudioInput(std::string name, ByteSpan bytes)
    : name_(std::move(name)), size_(bytes.size()), window_(bytes) {}

AudioInput::AudioInput(const SourceFile& file)
    : name_(file.path()),
      file_(&file),
      size_(file.size()),
      buffer_(std::make_unique_for_overwrite<std::byte[]>(std::min(size_, window_bytes))) {}

ByteSpan AudioInput::at(std::uint64_t offset, std::size_t count) {
  if (offset >= size()) return {};
  count = std::min({count, size() - offset, window_bytes});
  offset += origin_;
  if (offset < window_start_ || offset + count > window_start_ + window_.size()) {
    const std::span<std::byte> next(buffer_.get(), std::min(size_ - offset, window_bytes));
    window_ = {};
    file_->read(offset, next);
    window_ = next;
    window_start_ = offset;
  }
  return window_.subspan(offset - window_start_, count);
}

std::int64_t AudioInput::read(void* destination, std::int64_t count) noexcept {
  auto* out = static_cast<std::byte*>(destination);
  const std::uint64_t start = position_;
  std::int64_t done = 0;
  try {
    while (done < count) {
      const ByteSpan part = at(start + done, count - done);
      if (part.empty()) break;
      std::memcpy(out + done, part.data(), part.size());
      done += std::ssize(part);
    }
  } catch (...) {
    error_ = std::current_exception();
  }
  position_ += done;
  if (saturated_) {
    const std::uint64_t end = std::min<std::uint64_t>(*saturated_ + 4, position_);
    for (std::uint64_t i = std::max(*saturated_, start); i < end; ++i) out[i - start] = std::byte{0xFF};
  }
  return done;
}

std::int64_t AudioInput::seek(std::int64_t offset, int whence) noexcept {
  const std::int64_t from = whence == SEEK_SET   ? 0
                            : whence == SEEK_CUR ? position_
                                                 : static_cast<std::int64_t>(size());
  std::int64_t target = 0;
  if (__builtin_add_overflow(from, offset, &target) || target < 0) return -1;
  return position_ = target;
}

void AudioInput::rethrow() const {
  if (error_) std::rethrow_exception(error_);
}

}  // namespace tare::data
