#include "hub/progress.h"

#include <fmt/format.h>
#include <tare/core/bytes.h>
#include <tare/core/runtime.h>

namespace tare::models {
namespace {

constexpr Bytes large_download = 8_MiB;
constexpr std::chrono::seconds between_progress_lines(3);

}  // namespace

std::string share_of(std::uint64_t bytes, std::optional<std::uint64_t> total) {
  return total ? fmt::format("{} of {}", to_string(Bytes(bytes)), to_string(Bytes(*total)))
               : to_string(Bytes(bytes));
}

void DownloadProgress::update(std::uint64_t bytes) {
  if (label_.empty() || Bytes(total_.value_or(bytes)) < large_download) return;
  const Clock::time_point now = Clock::now();
  if (last_line_ && now - *last_line_ < between_progress_lines) return;
  std::string line = fmt::format("Downloading {}: {}", label_, share_of(bytes, total_));
  if (last_line_ && bytes > bytes_at_last_line_) {
    const double seconds = std::chrono::duration<double>(now - *last_line_).count();
    const double rate = static_cast<double>(bytes - bytes_at_last_line_) / seconds;
    line += fmt::format(", {}/s", to_string(Bytes(static_cast<std::size_t>(rate))));
  }
  write_log(LogLevel::info, line);
  last_line_ = now;
  bytes_at_last_line_ = bytes;
}

void DownloadProgress::finish() const {
  if (last_line_) write_log(LogLevel::info, fmt::format("Downloaded {}", label_));
}

}  // namespace tare::models
