#include "text/line_reader.h"

#include <mutex>
#include <set>
#include <utility>

#include "runtime/fail.h"
#include "runtime/log.h"
#include "text/utf8.h"

namespace tare::data {
namespace {

constexpr std::size_t block_bytes = 1U << 16U;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// Whether it is all ASCII, without a NUL. No early exit, so that the loop is vectorised.
bool is_plain(std::string_view line) {
  signed char least = 1;
  for (const char c : line) least = std::min(least, static_cast<signed char>(c));
  return least > 0;
}

/// A file is opened again for each epoch, but is worth only one warning.
bool is_first_mention(const std::string& path) {
  static std::mutex mutex;
  static std::set<std::string> paths;
  const std::scoped_lock lock(mutex);
  return paths.insert(path).second;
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
  if (!encoding_.empty() && encoding_ != "UTF-8") decoder_.emplace(encoding_);
  append(start);
}

std::string_view LineReader::read_block() {
  try {
    const std::size_t count = file_.read(std::as_writable_bytes(std::span(block_)));
    ended_ = count < block_.size();
    return {block_.data(), count};
  } catch (const FileError&) {
    ended_ = true;
    start_ = text_.size();  // It holds at most the first part of a line.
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
  std::size_t dropped = 0;  // Of a line that is too long.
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
    fail<FileError>("{}, line {}: it has {}, and the most for a line is {}", path_, line_,
                    Bytes(dropped + line.size()), max_line_);
  }
  return line;
}

void LineReader::choose_encoding(std::string_view line) {
  if (is_utf8(line)) {
    encoding_ = "UTF-8";
  } else if (is_western(line)) {
    encoding_ = "Windows-1252";
    line_decoder_.emplace(encoding_);
    if (is_first_mention(path_)) {
      write_log(LogLevel::warning,
                text("{}, line {}: this is not UTF-8, so the file is read as Windows-1252 (Latin-1); the "
                     "option `encoding` names another",
                     path_, line_));
    }
  } else {
    fail<FileError>(
        "{}, line {}: {} is neither UTF-8 nor Western text in Windows-1252; save the file as UTF-8, or set "
        "the option `encoding`",
        path_, line_, shown(line));
  }
  chosen_at_ = line_;
}

std::string_view LineReader::checked(std::string_view line) {
  if (line.find('\0') != std::string_view::npos) {
    fail<FileError>("{}, line {}: it holds a NUL byte, so the file is damaged or is not text", path_, line_);
  }
  if (encoding_.empty()) choose_encoding(line);
  if (line_decoder_ ? !is_western(line) : !is_utf8(line)) {
    if (chosen_at_ == 0)
      fail<FileError>("{}, line {}: {} is not valid {}", path_, line_, shown(line), encoding_);
    fail<FileError>(
        "{}, line {}: {} does not read as {}, as line {} does, so the file mixes encodings or has another; "
        "save it as UTF-8, or set the option `encoding`",
        path_, line_, shown(line), encoding_, chosen_at_);
  }
  if (line_decoder_) {
    decoded_line_.clear();
    line_decoder_->decode(line, true, decoded_line_);
    return decoded_line_;
  }
  // On any line, since files that were joined keep their marks.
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
