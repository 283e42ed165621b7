// Splits a file into UTF-8 lines. The readers of all text formats use it.
#pragma once

#include <tare/data/text.h>

#include "files/input_file.h"
#include "text/encoding.h"

namespace tare::data {

class LineReader {
 public:
  /// Reads the first block, and throws a FileError if the file is not text.
  LineReader(const std::string& path, const TextOptions& options);

  /// Returns the next line without its line ending, or nullopt at the end. The view is valid until the next
  /// call. After a bad line throws, the next call returns the following line. After a read error, the file
  /// has ended.
  std::optional<std::string_view> next();
  /// Returns the number of the latest line, counting from 1.
  std::int64_t line() const { return line_; }
  const std::string& path() const { return path_; }
  std::size_t most_bytes() const { return file_.most_bytes(); }

 private:
  std::string_view read_block();
  void append(std::string_view block);
  std::optional<std::string_view> next_unchecked();
  std::string_view checked(std::string_view line) const;

  std::string path_;
  InputFile file_;
  Bytes max_line_;
  bool skip_blank_;

  std::string encoding_;
  std::optional<Decoder> decoder_;  // Absent if the encoding is UTF-8.
  std::string block_;
  std::string text_;  // Decoded text with LF line endings. The part before `start_` has been returned.
  std::size_t start_ = 0;
  std::int64_t line_ = 0;
  bool ended_ = false, after_cr_ = false;
};

}  // namespace tare::data
