// Reads the first rows of a table, and detects its separator.
#include <map>

#include "base/fail.h"
#include "csv/layout.h"
#include "csv/numbers.h"
#include "csv/row_reader.h"
#include "text/utf8.h"

namespace tare::data {
namespace {

constexpr int head_rows = 200;
constexpr std::size_t head_bytes = 16U << 20U;

Head split_by(char separator, std::int64_t skip_lines, const std::string& path, const CsvOptions& options) {
  Head head{separator, skip_lines};
  RowReader reader(path, options, separator, skip_lines);
  std::map<std::size_t, int> rows_by_fields;
  std::size_t bytes = 0;
  for (int i = 0; i < head_rows && bytes < head_bytes; ++i) {
    try {
      if (!reader.next()) break;
    } catch (const FileError& error) {
      if (head.error.empty()) std::tie(head.error, head.error_line) = std::pair(error.what(), reader.line());
      continue;
    }
    const auto& fields = reader.fields();
    if (extent_of(fields) == 0) continue;
    head.rows.push_back({{fields.begin(), fields.end()}, reader.line(), reader.last_line()});
    ++rows_by_fields[fields.size()];
    for (const std::string_view field : fields) bytes += sizeof(std::string) + field.size();
  }
  int most = 0;
  for (const auto& [fields, rows] : rows_by_fields) {
    if (rows >= most) std::tie(head.usual_fields, most) = std::pair(fields, rows);
  }
  return head;
}

/// Scores a candidate separator. The first score is the fraction of rows that have the usual number of
/// fields. The second, which breaks ties such as "1,5;2,5", is the fraction of fields that are numbers.
std::pair<double, double> merit(const Head& head) {
  if (head.usual_fields < 2) return {};
  double rows = 0, numbers = 0;
  for (const HeadRow& row : head.rows) {
    if (row.fields.size() != head.usual_fields) continue;
    rows += 1;
    for (const std::string& field : row.fields) numbers += is_number(form_of(field)) ? 1 : 0;
  }
  return {rows / static_cast<double>(head.rows.size()),
          numbers / (rows * static_cast<double>(head.usual_fields))};
}

/// Returns the separator that a first line such as "sep=;" declares, following Excel's convention.
std::optional<char> announced_separator(std::string_view line) {
  if (line.starts_with('"')) line.remove_prefix(1);
  if (line.size() < 5 || folded(line.substr(0, 4)) != "sep=" || !is_ascii(line[4]) || line[4] == '"')
    return {};
  if (line.find_first_not_of(std::string{line[4], '"', ' '}, 5) != line.npos) return {};
  return line[4];
}

void require_table(std::string_view line, const std::string& path) {
  const auto starts = [&](std::string_view start) { return folded(line.substr(0, start.size())) == start; };
  if (starts("<?xml") || starts("<!doctype") || starts("<html"))
    fail<FileError>("{}: this is XML or a web page, not a table; export the table as CSV", path);
  if (starts("{\"") || starts("[{") || line == "{" || line == "[")
    fail<FileError>("{}: this is JSON, not CSV; json_lines() reads a file with an object on each line", path);
}

}  // namespace

Head read_head(const std::string& path, const CsvOptions& options) {
  std::optional<char> separator = options.separator;
  std::int64_t skip_lines = options.skip_lines.value_or(0);
  LineReader lines(path, {.encoding = options.encoding});
  const std::string_view first_line = lines.next().value_or("");
  if (!options.skip_lines) require_table(first_line, path);
  if (const std::optional<char> announced = announced_separator(first_line)) {
    separator = separator.value_or(*announced);
    skip_lines = std::max<std::int64_t>(skip_lines, 1);
  }

  Head head = split_by(separator.value_or(','), skip_lines, path, options);
  // A later candidate wins a tie. Commas come first, because they are the most likely to occur inside fields.
  for (const char candidate : std::string_view(separator ? "" : "|;\t")) {
    Head other = split_by(candidate, skip_lines, path, options);
    if (other.usual_fields > 1 && merit(other) >= merit(head)) head = std::move(other);
  }
  // All text has spaces, so accept them as the separator only if the rows split evenly and are largely
  // numbers.
  if (!separator && merit(head) < std::pair(1.0, 1.0)) {
    Head other = split_by(' ', skip_lines, path, options);
    Head body = other;  // R and NumPy write a header that has one field less or more.
    if (body.rows.size() > 2) body.rows.erase(body.rows.begin());
    if (merit(body) > std::max(merit(head), std::pair(1.0, 0.4))) head = std::move(other);
  }
  if (head.rows.empty()) throw FileError(head.error.empty() ? path + ": the file holds no rows" : head.error);
  return head;
}

}  // namespace tare::data
