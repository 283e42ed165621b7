// The first rows of a file, from which its separator and header are found.
#pragma once

#include <tare/data/csv.h>

namespace tare::data {

struct HeadRow {
  std::vector<std::string> fields;
  std::int64_t line, last_line;
};

struct Head {
  char separator = ',';
  std::int64_t skipped_lines = 0;  ///< By the option, or for a "sep=" line.
  std::vector<HeadRow> rows = {};  ///< At least one.
  std::size_t usual_fields = 0;    ///< The commonest number in a row.
  std::string error = {};          ///< Of the first row that could not be read, if there is one.
  std::int64_t error_line = 0;
};

Head read_head(const std::string& path, const CsvOptions& options);

}  // namespace tare::data
