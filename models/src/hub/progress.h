// Logs the progress of downloads.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace tare::models {

/// Returns text such as "1.5 MiB of 4 MiB", or just "1.5 MiB" if the total is unknown.
std::string share_of(std::uint64_t bytes, std::optional<std::uint64_t> total);

/// Logs the progress of one download, unless the file is small or the label is empty.
class DownloadProgress {
 public:
  DownloadProgress(std::string label, std::optional<std::uint64_t> total)
      : label_(std::move(label)), total_(total) {}

  /// Call this before writing each piece, with the file's current size.
  void update(std::uint64_t bytes);
  void finish() const;

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  std::optional<std::uint64_t> total_;
  std::optional<Clock::time_point> last_line_;
  std::uint64_t bytes_at_last_line_ = 0;
};

}  // namespace tare::models
