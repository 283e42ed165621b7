#pragma once

#include <tare/data/csv.h>

namespace tare::data {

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
