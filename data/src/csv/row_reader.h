#pragma once

#include <tare/data/csv.h>

#include "text/line_reader.h"

namespace tare::data {

/// Splits a file into rows of fields, with surrounding quotes and blanks removed. Rows whose fields are all
/// empty are skipped, except `""`, which is how a table with one column writes a missing value.
class RowReader {
 public:
  RowReader(const std::string& path, const CsvOptions& options, char separator, std::int64_t skip_lines);

  /// Reads the next row, and returns false at the end. After a bad row throws, reading continues on the next
  /// line.
  bool next();
  /// The views are valid until the next call to next().
  const std::vector<std::string_view>& fields() const { return fields_; }
  /// Return the lines on which the current row starts and ends.
  std::int64_t line() const { return line_; }
  std::int64_t last_line() const { return lines_.line(); }
  const std::string& path() const { return lines_.path(); }

 private:
  void split(std::string_view line);
  bool take_quoted(std::string_view& line);
  void skip_blanks(std::string_view& line) const;

  LineReader lines_;
  char separator_;
  bool quotes_;
  std::int64_t line_ = 0;
  std::vector<std::string_view> fields_;
  std::string unquoted_;           // The current row's fields, concatenated.
  std::vector<std::size_t> ends_;  // The end of each field in `unquoted_`.
};

/// The number of fields up to the last that is not empty.
template <class Row>
std::size_t extent_of(const Row& fields) {
  std::size_t extent = fields.size();
  while (extent > 0 && fields[extent - 1].empty()) --extent;
  return extent;
}

}  // namespace tare::data
