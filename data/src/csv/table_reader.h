#pragma once

#include "csv/numbers.h"
#include "csv/row_reader.h"
#include "csv/schema.h"

namespace tare::data {

/// Reads the data rows of one file, and indexes their fields by the columns of a schema.
class TableReader {
 public:
  TableReader(const std::string& path, const Schema& schema);

  /// Reads the next row, and returns false at the end. A row with the wrong number of fields throws a
  /// FileError, and the next call continues after it.
  bool next();
  std::string_view operator[](std::size_t column) const {
    const std::optional<std::size_t>& place = file_.places[column];
    return place ? rows_.fields()[*place] : std::string_view();
  }
  /// Returns whether the column lies beyond the end of the header. Most rows leave such a column empty.
  bool is_overflow(std::size_t column) const {
    return !file_.layout.header.empty() && file_.places[column] >= file_.layout.header.size();
  }
  std::int64_t line() const { return rows_.line(); }

  /// "<file>, line <n>, column <name>: <value>", to start a message.
  std::string quote(std::size_t column) const;
  [[noreturn]] void refuse_as_number(std::size_t column) const;

 private:
  bool repeats_header() const;
  bool is_totals_to_skip() const;
  void require_shape() const;

  const Schema& schema_;
  const SchemaFile& file_;
  RowReader rows_;
};

}  // namespace tare::data
