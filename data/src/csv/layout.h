#pragma once

#include <tare/data/csv.h>

namespace tare::data {

struct HeadRow {
  std::vector<std::string> fields;
  std::int64_t line, last_line;
};

/// The first rows of a file, from which its separator and header are found.
struct Head {
  char separator = ',';
  std::int64_t skipped_lines = 0;  ///< By the option, or for a "sep=" line.
  std::vector<HeadRow> rows = {};  ///< At least one.
  std::size_t usual_fields = 0;    ///< The commonest number in a row.
  std::string error = {};          ///< Of the first row that could not be read, if there is one.
  std::int64_t error_line = 0;
};

Head read_head(const std::string& path, const CsvOptions& options);

/// Where the table lies in one file.
struct Layout {
  char separator = ',';
  std::int64_t lines_above = 0;          ///< Of the first row of data.
  std::vector<std::string> header = {};  ///< As it is written. Empty if there is none.
  std::vector<std::string> names = {};   ///< Distinct, and one for each column.
  std::size_t usual_fields = 0;          ///< With the empty ones that trailing separators add.
  bool last_may_be_empty = false;        ///< Then one more empty field may mean that the row has slipped.
};

Layout find_layout(const std::string& path, const CsvOptions& options);

}  // namespace tare::data
