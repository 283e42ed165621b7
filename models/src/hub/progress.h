#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace tare::models {

/// "1.5 MiB of 4 MiB", or just the first if the total is unknown.
std::string share_of(std::uint64_t bytes, std::optional<std::uint64_t> total);

/// A download's lines in the log. Small files, and all that have an empty label, get none.
class DownloadProgress {
 public:
  DownloadProgress(std::string label, std::optional<std::uint64_t> total)
      : label_(std::move(label)), total_(total) {}

  /// To be called before each piece, with the bytes that the file has so far.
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
