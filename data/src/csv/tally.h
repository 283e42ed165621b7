// What the values of one column show about it, in bounded memory.
#pragma once

#include <array>
#include <unordered_set>

#include "csv/table_reader.h"
#include "text/utf8.h"

namespace tare::data {

class Tally {
 public:
  Tally(const Schema& schema, std::size_t column);

  /// A FileError if the row does not fit what was stated about the column.
  void check(const TableReader& row) const;
  void add(const TableReader& row);
  /// A FileError if the column is used, and its kind is in doubt.
  Column result() const;
  /// TableReader::quote() of the first value that had this form. Empty if none did.
  const std::string& first(Form form) const { return first_[static_cast<std::size_t>(form)]; }

 private:
  ColumnKind inferred_kind() const;
  void collect(std::string_view value);

  const CsvOptions& options_;
  const SchemaColumn& stated_;
  std::size_t column_;
  std::int64_t missing_ = 0, numbers_ = 0, adorned_ = 0, words_ = 0;
  std::array<std::string, static_cast<std::size_t>(Form::word) + 1> first_;
  bool is_collecting_;
  std::unordered_set<std::string, TextHash, std::equal_to<>> distinct_;
};

}  // namespace tare::data
