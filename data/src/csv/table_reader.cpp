#include "csv/table_reader.h"

#include "base/fail.h"
#include "csv/names.h"
#include "text/utf8.h"

namespace tare::data {

TableReader::TableReader(const std::string& path, const Schema& schema)
    : schema_(schema),
      file_(schema.files.at(path)),
      rows_(path, schema.options, file_.layout.separator, file_.layout.lines_above) {}

bool TableReader::next() {
  while (rows_.next()) {
    if (extent_of(rows_.fields()) == 0 ? file_.layout.names.size() > 1
                                       : repeats_header() || is_totals_to_skip())
      continue;
    require_shape();
    return true;
  }
  return false;
}

// Concatenated files repeat their headers. A header with one name, or only numbers, could equally be data, so
// it is never treated as a repeat.
bool TableReader::repeats_header() const {
  const std::vector<std::string>& header = file_.layout.header;
  return header.size() > 1 && extent_of(rows_.fields()) == header.size() &&
         std::equal(header.begin(), header.end(), rows_.fields().begin()) &&
         std::ranges::any_of(
             header, [](const std::string& name) { return !name.empty() && form_of(name) == Form::word; });
}

bool TableReader::is_totals_to_skip() const {
  const std::vector<std::string_view>& fields = rows_.fields();
  const std::string_view first = *std::ranges::find_if_not(fields, &std::string_view::empty);
  if (!is_one_of(first, {"Total", "Total:", "Totals", "Subtotal", "Grand Total", "Sum", "Summe", "Gesamt"}) ||
      std::ranges::none_of(fields, is_number, form_of))
    return false;
  if (!schema_.options.skip_totals) {
    fail<FileError>(
        "{}, line {}: {} looks like a row of totals; set the option `skip_totals` to true to leave it out, "
        "or to false if it is data",
        rows_.path(), line(), shown(first));
  }
  return *schema_.options.skip_totals;
}

void TableReader::require_shape() const {
  const Layout& layout = file_.layout;
  const std::size_t fields = rows_.fields().size(), columns = layout.names.size();
  if (fields == columns) return;
  const bool only_trails = fields > columns && extent_of(rows_.fields()) <= columns;
  if (only_trails && (fields <= layout.usual_fields || !layout.last_may_be_empty)) return;
  fail<FileError>(
      "{}, line {}: the row that starts with {} has {} fields, expected {}{}", rows_.path(), line(),
      shown(rows_.fields()[0]), fields, columns,
      fields < columns ? "" : text("; a value that holds {} needs quotes", shown({&layout.separator, 1})));
}

std::string TableReader::quote(std::size_t column) const {
  return text("{}, line {}, column {}: {}", rows_.path(), line(), shown(schema_.columns[column].name),
              shown((*this)[column]));
}

void TableReader::refuse_as_number(std::size_t column) const {
  fail<FileError>("{} is not a number; {}", quote(column),
                  is_number(form_of((*this)[column]))
                      ? "its decimal mark differs from the option `decimal`"
                      : "if it stands for a missing value, add it to the option `missing_values`");
}

}  // namespace tare::data
