// Detects where a table starts and whether it has a header. The table starts at the first row that has about
// as many values as later rows; sparser rows above it are titles. That row is a header if it has words where
// the rows below have numbers. An ambiguous case throws an error that names the option to set.
#include "csv/layout.h"

#include <cmath>
#include <span>
#include <unordered_set>

#include "base/fail.h"
#include "csv/names.h"
#include "csv/numbers.h"
#include "csv/row_reader.h"
#include "files/files.h"
#include "text/utf8.h"

namespace tare::data {
namespace {

using HeadRows = std::span<const HeadRow>;

enum class Verdict : std::uint8_t { header, data, doubt };

bool is_comment(const HeadRow& row) { return row.fields[0].starts_with('#'); }

/// Drops the rows before the first full row. A row counts as full even if a few columns are empty, because a
/// header may leave some columns unnamed, such as an index.
HeadRows without_titles(HeadRows rows) {
  std::vector<std::size_t> extents;
  for (const HeadRow& row : rows.subspan(rows.size() / 2)) extents.push_back(extent_of(row.fields));
  std::ranges::sort(extents);
  const std::size_t width = extents[extents.size() / 2];
  const auto is_full = [&](const HeadRow& row) {
    const std::size_t named = 1 + std::count_if(row.fields.begin() + 1, row.fields.end(),
                                                [](const std::string& field) { return !field.empty(); });
    return extent_of(row.fields) >= width && 4 * named >= 3 * width;
  };
  const auto first = std::ranges::find_if(rows, is_full);
  return first == rows.end() ? rows : HeadRows(first, rows.end());
}

/// Returns whether the row's numbers could be column names: consecutive years, or 0, 1, 2 as pandas writes
/// for unnamed columns. If the rows below hold only fractions, any increasing whole numbers could be names.
bool may_be_names(const HeadRow& row, bool heads_fractions) {
  std::vector<double> numbers;
  for (const std::string& field : row.fields) {
    if (const auto number = parse_number(field, '.'))
      numbers.push_back(number->is_whole ? number->value : NAN);
  }
  const auto is_gap = [&](double a, double b) { return heads_fractions ? !(b > a) : b != a + 1; };
  if (numbers.empty() || std::ranges::adjacent_find(numbers, is_gap) != numbers.end()) return false;
  if (numbers[0] == 0 && (numbers.size() >= 3 || row.fields[0].empty() || heads_fractions)) return true;
  return numbers.size() >= 2 && (heads_fractions || (numbers[0] >= 1800 && numbers[0] <= 2200));
}

/// Returns whether the options refer to a column by a word that appears in this row.
bool is_named_by(const HeadRow& row, const CsvOptions& options) {
  const NameIndex index(row.fields);
  const auto is_there = [&](const std::string& name) {
    return !is_number(form_of(name)) && index.find(name);
  };
  if (options.like && std::ranges::any_of(options.like->columns, is_there, &Column::name)) return true;
  return std::ranges::any_of(
      std::array{&options.inputs, &options.targets, &options.drop, &options.names, &options.numeric,
                 &options.integer, &options.categorical, &options.text},
      [&](const auto* names) { return std::ranges::any_of(*names, is_there); });
}

/// Returns whether the first row looks like a header above many rows of words. In a column of a few labels,
/// its field must not be one of the labels. In any other column, its field must be less than half the average
/// length.
bool stands_apart(HeadRows rows) {
  constexpr std::size_t fewest_rows = 50;
  bool has_labels = false;
  for (std::size_t column = 0; column < extent_of(rows[0].fields); ++column) {
    const std::string& first = rows[0].fields[column];
    std::unordered_set<std::string_view> values;
    std::size_t bytes = 0;
    for (const HeadRow& row : rows.subspan(1)) {
      if (column < row.fields.size()) bytes += values.emplace(row.fields[column]).first->size();
    }
    const bool are_labels = 8 * values.size() <= rows.size();
    if (values.contains(first) || (!are_labels && 2 * first.size() * rows.size() >= bytes)) return false;
    has_labels |= are_labels;
  }
  return has_labels && rows.size() >= fewest_rows;
}

/// Decides whether the first row is a header or data, by comparing it with the other rows.
Verdict judge(HeadRows rows, const CsvOptions& options) {
  const HeadRow& first = rows[0];
  const auto is_word = [](const std::string& field) {
    return form_of(field) == Form::word && !is_boolean(field);
  };
  int words = 0, numbers = 0, wholes_below = 0;
  for (std::size_t column = 0; column < first.fields.size(); ++column) {
    const std::string& field = first.fields[column];
    if (is_missing(field, options)) continue;
    int lead_of_numbers = rows.size() == 1 && !is_word(field) ? 1 : 0;
    for (const HeadRow& row : rows.subspan(1)) {
      if (column >= row.fields.size() || is_missing(row.fields[column], options)) continue;
      lead_of_numbers += is_word(row.fields[column]) ? -1 : 1;
      wholes_below += form_of(row.fields[column]) == Form::plain ? 1 : 0;
    }
    if (lead_of_numbers > 0) ++(is_word(field) ? words : numbers);
  }
  if (numbers == 0 && (words > 0 || stands_apart(rows))) return Verdict::header;
  const bool is_odd =
      rows.size() > 1 && may_be_names(first, wholes_below == 0) && !may_be_names(rows[1], false);
  if (words == 0 && numbers > 0 && !is_odd) return Verdict::data;
  return is_named_by(first, options) ? Verdict::header : Verdict::doubt;
}

/// Returns the rows from the header onwards, or from the first data row if there is no header.
HeadRows table_rows(const Head& head, const std::string& path, const CsvOptions& options) {
  HeadRows rows = head.rows;
  if (options.skip_lines) return rows;
  while (rows.size() > 1 && is_comment(rows[0]) && rows[0].fields.size() != head.usual_fields)
    rows = rows.subspan(1);
  if (options.header == false) return rows;

  const HeadRows table = without_titles(rows);
  if (table.size() == rows.size()) return rows;
  // A header that names few of its columns, or a first row with gaps, is as sparse as a title.
  const Verdict below = judge(table, options);
  if (below == Verdict::header) return table;
  const bool is_regular = rows[0].fields.size() == head.usual_fields;
  if (is_regular && (options.header ? below : judge(rows, options)) == Verdict::data) return rows;
  if (options.header &&
      std::all_of(rows.data(), table.data(), [](const HeadRow& row) { return extent_of(row.fields) == 1; }))
    return table;
  fail<FileError>(
      "{}, line {}: cannot tell whether {} is a title, the header or data, since line {} has more values; "
      "set the option `header`, or `skip_lines` to the number of lines above the table, or `separator` if {} "
      "is wrong",
      path, rows[0].line, listed(rows[0].fields), table[0].line, shown({&head.separator, 1}));
}

/// Returns the number of columns that any row uses. Spreadsheets pad every row with separators up to the
/// widest row, which may come late in the file.
std::size_t used_columns(const std::string& path, const CsvOptions& options, const Layout& layout,
                         std::size_t fields, std::size_t width) {
  for (RowReader row(path, options, layout.separator, layout.lines_above); width < fields;) {
    try {
      if (!row.next()) break;
      if (row.fields().size() == fields) width = std::max(width, extent_of(row.fields()));
    } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): reading the table reports it.
    }
  }
  return width;
}

std::vector<std::string> column_names(std::vector<std::string> header, std::size_t width,
                                      const std::string& place) {
  header.resize(width);
  if (header[0].starts_with("# ")) header[0].erase(0, 2);  // NumPy's savetxt() writes it as a comment.
  std::unordered_set<std::string> given(header.begin(), header.end()), seen;
  for (std::size_t i = 0; i < width; ++i) {
    const std::string number = std::to_string(i + 1);
    if (header[i].empty()) header[i] = given.contains(number) ? "unnamed " + number : number;
    if (!seen.insert(header[i]).second) {
      fail<FileError>("{}: two columns are named {}; rename the columns with the option `names`", place,
                      shown(header[i]));
    }
  }
  return header;
}

}  // namespace

Layout find_layout(const std::string& path, const CsvOptions& options) {
  const SourceFile rereadable(path);  // Throws for a pipe, which cannot be read twice.
  const Head head = read_head(path, options);
  const HeadRows rows = table_rows(head, path, options);
  const HeadRow& first = rows[0];
  if (!head.error.empty() && head.error_line < first.line)
    throw FileError(head.error);  // The unreadable row may be the header.

  Layout layout{
      .separator = head.separator, .lines_above = first.line - 1, .usual_fields = head.usual_fields};
  const Verdict verdict = !options.header   ? judge(rows, options)
                          : *options.header ? Verdict::header
                                            : Verdict::data;
  if (verdict == Verdict::doubt) {
    fail<FileError>("{}, line {}: cannot tell whether {} is the header or data; set the option `header`",
                    path, first.line, listed(first.fields));
  }
  if (verdict == Verdict::header) {
    layout.header = {first.fields.begin(),
                     first.fields.begin() + static_cast<std::ptrdiff_t>(extent_of(first.fields))};
    layout.lines_above = first.last_line;
  }

  const std::size_t fields = layout.header.empty() ? head.usual_fields : first.fields.size();
  std::size_t width = used_columns(path, options, layout, fields,
                                   std::max(layout.header.size(), std::min(options.names.size(), fields)));
  if (width == 0) width = extent_of(first.fields);
  const std::string place = text("{}, line {}", path, first.line);
  if (!options.names.empty() && options.names.size() != width) {
    fail<FileError>("{}: there are {} columns, but the option `names` has {}", place, width,
                    options.names.size());
  }
  layout.names = column_names(options.names.empty() ? layout.header : options.names, width, place);
  layout.last_may_be_empty =
      std::ranges::any_of(rows.subspan(layout.header.empty() ? 0 : 1),
                          [&](const HeadRow& row) { return extent_of(row.fields) < width; });
  return layout;
}

}  // namespace tare::data
