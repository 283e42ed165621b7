// Every reader of a text format gets its lines here.
#pragma once

#include <tare/data/text.h>

#include "files/input_file.h"
#include "text/encoding.h"

namespace tare::data {

class LineReader {
 public:
  /// It reads the first bytes, so a file that is not text is refused here.
  LineReader(const std::string& path, const TextOptions& options);

  /// The next line as UTF-8 without its end, which lasts until the next call. After a bad line it goes on
  /// with the one that follows. After damage to the file it gives nothing.
  std::optional<std::string_view> next();
  /// Of the line that was read last, from 1.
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
  std::optional<Decoder> decoder_;  // Unless that is UTF-8.
  std::string block_;
  std::string text_;  // With '\n' for every line end. What lies before `start_` has been given out.
  std::size_t start_ = 0;
  std::int64_t line_ = 0;
  bool ended_ = false, after_cr_ = false;
};

}  // namespace tare::data
