#pragma once

#include <tare/data/csv.h>

#include "text/line_reader.h"

namespace tare::data {

/// Splits a file into rows of fields, which have no quotes or blanks around them. It passes over rows in
/// which all fields are empty, except `""`, which is how a table of one column writes a missing value.
class RowReader {
 public:
  RowReader(const std::string& path, const CsvOptions& options, char separator, std::int64_t skip_lines);

  /// False at the end. After a bad row it goes on with the next line.
  bool next();
  /// They last until the next row.
  const std::vector<std::string_view>& fields() const { return fields_; }
  /// On which the row starts and ends.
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
  std::string unquoted_;           // The fields of a row, end to end,
  std::vector<std::size_t> ends_;  // and where each ends.
};

/// The number of fields up to the last that is not empty.
template <class Row>
std::size_t extent_of(const Row& fields) {
  std::size_t extent = fields.size();
  while (extent > 0 && fields[extent - 1].empty()) --extent;
  return extent;
}

}  // namespace tare::data
