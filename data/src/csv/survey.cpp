#include "csv/survey.h"

#include "csv/names.h"
#include "csv/tally.h"
#include "runtime/fail.h"
#include "runtime/log.h"

namespace tare::data {
namespace {

using Tallies = std::vector<const Tally*>;

std::string first_of(const Tallies& tallies, std::initializer_list<Form> forms) {
  for (const Tally* tally : tallies) {
    for (const Form form : forms) {
      if (!tally->first(form).empty()) return tally->first(form);
    }
  }
  return "";
}

/// Any value with only one reading shows the mark. But "1,234" is taken for thousands only where its own
/// column groups them beyond doubt, since a wrong guess is off by a factor of 1,000.
char find_decimal(const Tallies& tallies, bool has_semicolons) {
  const std::string point = first_of(tallies, {Form::point, Form::grouped_point});
  const std::string comma = first_of(tallies, {Form::comma, Form::grouped_comma});
  if (!point.empty() && !comma.empty()) {
    fail<FileError>(
        "{} is written for a decimal comma, but {} for a decimal point; correct one, or name its column in "
        "the option `categorical`, `text` or `drop`",
        comma, point);
  }
  const bool is_comma = !comma.empty();
  for (const Tally* tally : tallies) {
    std::string doubtful;
    if (tally->first(is_comma ? Form::grouped_comma : Form::grouped_point).empty()) {
      doubtful = tally->first(is_comma ? Form::doubtful_point : Form::doubtful_comma);
    }
    // Semicolons come from the countries where 1.234 is over a thousand.
    if (doubtful.empty() && has_semicolons && point.empty() && !is_comma)
      doubtful = tally->first(Form::doubtful_point);
    if (!doubtful.empty()) {
      fail<FileError>("{} may have decimals or grouped thousands; set the option `decimal` to '.' or ','",
                      doubtful);
    }
  }
  return is_comma ? ',' : '.';
}

/// Returns the message of the first bad row, if there is one.
std::string tally_rows(TableReader& row, std::vector<Tally>& tallies, Table& table) {
  std::string first_error;
  while (true) {
    try {
      if (!row.next()) return first_error;
      for (const Tally& tally : tallies) tally.check(row);
    } catch (const FileError& error) {
      if (first_error.empty()) first_error = error.what();
      ++table.bad_rows;
      continue;
    }
    for (Tally& tally : tallies) tally.add(row);
    ++table.rows;
  }
}

}  // namespace

Table survey(const Files& files, const Schema& schema) {
  const Layout& layout = schema.files.at(files.paths()[0]).layout;
  Table table{.separator = layout.separator, .header = !layout.header.empty()};
  std::vector<Tally> tallies;
  tallies.reserve(schema.columns.size());
  for (std::size_t i = 0; i < schema.columns.size(); ++i) tallies.emplace_back(schema, i);

  std::string first_error;
  bool has_semicolons = false;
  for (const std::string& path : files.paths()) {
    TableReader row(path, schema);
    const std::string error = tally_rows(row, tallies, table);
    if (first_error.empty()) first_error = error;
    has_semicolons = has_semicolons || schema.files.at(path).layout.separator == ';';
  }
  if (table.bad_rows > table.rows) throw FileError(first_error);
  if (table.rows == 0) fail<FileError>("{}: there are no rows below the header", files.paths()[0]);
  if (table.bad_rows > 0) {
    write_log(LogLevel::warning,
              text("csv: {} of the rows cannot be read. The first is {}", table.bad_rows, first_error));
  }

  Tallies of_numbers;
  for (std::size_t i = 0; i < tallies.size(); ++i) {
    const ColumnKind kind = table.columns.emplace_back(tallies[i].result()).kind;
    if (kind == ColumnKind::numeric || kind == ColumnKind::integer) {
      if (schema.columns[i].is_used) of_numbers.push_back(&tallies[i]);
    }
  }
  table.decimal = schema.options.decimal ? *schema.options.decimal : find_decimal(of_numbers, has_semicolons);
  return table;
}

Table describe_csv(const Files& files, const CsvOptions& options) {
  return survey(files, Schema(files, options));
}

const Column& Table::operator[](std::string_view name) const {
  std::vector<std::string> names;
  for (const Column& column : columns) names.push_back(column.name);
  const std::optional<std::size_t> found = NameIndex(names).find(std::string(name));
  if (!found) fail<ValueError>("Table: there is no column {}, only {}", shown(name), listed(names));
  return columns[*found];
}

std::string to_string(ColumnKind kind) {
  constexpr std::array names = {"numeric", "integer", "categorical", "text"};
  return names.at(static_cast<std::size_t>(kind));
}

}  // namespace tare::data
