// What is known about a table from the options and the first rows, before the rest is read.
#pragma once

#include <map>

#include "csv/layout.h"

namespace tare::data {

struct SchemaColumn : Column {
  bool is_used = false;
  bool is_stated = false;  ///< The options give the column's kind.

  bool needs_categories() const { return kind == ColumnKind::categorical && categories.size() == 0; }
};

/// A column under the name by which the caller asked for it.
struct Choice {
  std::string name;
  std::size_t column;
};

struct SchemaFile {
  Layout layout;
  /// The index in this file's rows of each column of the schema. Only an unused column may be absent.
  std::vector<std::optional<std::size_t>> places;
};

struct Schema {
  Schema(const Files& all, const CsvOptions& given);

  CsvOptions options;
  std::vector<SchemaColumn> columns;
  std::vector<Choice> inputs, targets;
  std::map<std::string, SchemaFile> files;
};

/// Reads all rows, to detect whatever the schema does not yet specify.
Table scan(const Files& files, const Schema& schema);

}  // namespace tare::data
