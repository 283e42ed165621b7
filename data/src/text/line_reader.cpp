#include "text/line_reader.h"

#include <utility>

#include "base/fail.h"
#include "text/utf8.h"

namespace tare::data {
namespace {

constexpr std::size_t block_bytes = 1U << 16U;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// Returns whether the line is all ASCII and has no NUL. The loop has no early exit, so that it vectorises.
bool is_plain(std::string_view line) {
  signed char least = 1;
  for (const char c : line) least = std::min(least, static_cast<signed char>(c));
  return least > 0;
}

}  // namespace

LineReader::LineReader(const std::string& path, const TextOptions& options)
    : path_(path),
      file_(path),
      max_line_(options.max_line),
      skip_blank_(options.skip_blank),
      block_(block_bytes, '\0') {
  const std::string_view start = read_block();
  encoding_ = encoding_of(start, options.encoding, path_);
  if (encoding_ != "UTF-8") decoder_.emplace(encoding_);
  append(start);
}

std::string_view LineReader::read_block() {
  try {
    const std::size_t count = file_.read(std::as_writable_bytes(std::span(block_)));
    ended_ = count < block_.size();
    return {block_.data(), count};
  } catch (const FileError&) {
    ended_ = true;
    start_ = text_.size();  // Discard the incomplete last line.
    throw;
  }
}

void LineReader::append(std::string_view block) {
  std::size_t kept = text_.size();
  if (decoder_) {
    decoder_->decode(block, ended_, text_);
  } else {
    text_ += block;
  }
  if (!after_cr_ && text_.find('\r', kept) == std::string::npos) return;
  for (const char c : std::string_view(text_).substr(kept)) {
    if (c != '\n' || !after_cr_) text_[kept++] = c == '\r' ? '\n' : c;
    after_cr_ = c == '\r';
  }
  text_.resize(kept);
}

std::optional<std::string_view> LineReader::next_unchecked() {
  std::size_t dropped = 0;  // The bytes discarded from a line that is too long.
  std::size_t end = text_.find('\n', start_);
  while (end == std::string::npos && !ended_) {
    text_.erase(0, std::exchange(start_, 0));
    if (text_.size() > max_line_.count()) {
      dropped += text_.size();
      text_.clear();
    }
    const std::size_t searched = text_.size();
    append(read_block());
    end = text_.find('\n', searched);
  }
  const std::string_view line = std::string_view(text_).substr(start_, end - start_);
  start_ = end == std::string::npos ? text_.size() : end + 1;
  if (end == std::string::npos && dropped == 0 && (line.empty() || line == byte_order_mark)) return {};
  ++line_;
  if (dropped + line.size() > max_line_.count()) {
    fail<FileError>("{}, line {}: it has {}, but the limit for a line is {}", path_, line_,
                    Bytes(dropped + line.size()), max_line_);
  }
  return line;
}

std::string_view LineReader::checked(std::string_view line) const {
  if (const bool has_nul = line.find('\0') != std::string_view::npos; has_nul || !is_utf8(line)) {
    fail<FileError>(
        "{}, line {}: {} {} {}; save the file as UTF-8, or set the option `encoding`, to \"{}\" for example",
        path_, line_, shown(line), has_nul ? "holds a NUL byte, so it is not text in" : "is not valid",
        encoding_, has_nul ? "UTF-16LE" : "windows-1252");
  }
  // Strip byte-order marks from any line, because concatenated files keep theirs.
  while (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
  return line;
}

std::optional<std::string_view> LineReader::next() {
  while (std::optional<std::string_view> line = next_unchecked()) {
    if (!is_plain(*line)) line = checked(*line);
    if (!skip_blank_ || !trimmed(*line).empty()) return line;
  }
  return {};
}

}  // namespace tare::data
