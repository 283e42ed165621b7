// Describes where a table lies within a file.
#pragma once

#include <tare/data/csv.h>

namespace tare::data {

struct HeadRow {
  std::vector<std::string> fields;
  std::int64_t line, last_line;
};

/// The first rows of a file, which are used to detect its separator and header.
struct Head {
  char separator = ',';
  std::int64_t skipped_lines = 0;  ///< Lines skipped because of `skip_lines` or a "sep=" line.
  std::vector<HeadRow> rows = {};  ///< Never empty.
  std::size_t usual_fields = 0;    ///< The most common number of fields in a row.
  std::string error = {};          ///< The error from the first unreadable row, if any.
  std::int64_t error_line = 0;
};

Head read_head(const std::string& path, const CsvOptions& options);

/// Where the table lies in one file.
struct Layout {
  char separator = ',';
  std::int64_t lines_above = 0;          ///< The number of lines before the first data row.
  std::vector<std::string> header = {};  ///< The header row as written, or empty.
  std::vector<std::string> names = {};   ///< Distinct, and one for each column.
  /// The most common number of fields in a row, including empty fields from trailing separators.
  std::size_t usual_fields = 0;
  /// The last column is sometimes empty. An extra empty field may then mean that a row's values have shifted
  /// right, so it is not accepted as a trailing separator.
  bool last_may_be_empty = false;
};

Layout find_layout(const std::string& path, const CsvOptions& options);

}  // namespace tare::data
