#include "csv/row_reader.h"

#include "base/fail.h"
#include "text/utf8.h"

namespace tare::data {
namespace {

constexpr Bytes max_row = 64_MiB;
constexpr std::size_t max_columns = 1U << 20U;

}  // namespace

RowReader::RowReader(const std::string& path, const CsvOptions& options, char separator,
                     std::int64_t skip_lines)
    : lines_(path, {.encoding = options.encoding, .max_line = max_row}),
      separator_(separator),
      quotes_(options.quotes) {
  while (lines_.line() < skip_lines && lines_.next()) {
  }
}

bool RowReader::next() {
  while (true) {
    line_ = lines_.line() + 1;
    const std::optional<std::string_view> line = lines_.next();
    if (!line) return false;
    const bool is_lone_blank = *line == R"("")";
    split(separator_ == ' ' ? trimmed(*line) : *line);
    if (is_lone_blank || extent_of(fields_) > 0) return true;
  }
}

// With a space as the separator, this makes several count as one.
void RowReader::skip_blanks(std::string_view& line) const {
  while (line.starts_with(' ') || (line.starts_with('\t') && separator_ != '\t')) line.remove_prefix(1);
}

/// Moves the quoted field at the start of `line` to `unquoted_`, reading more lines if necessary. If the
/// field continues after its closing quote, the quotes are part of the text, so this consumes nothing and
/// returns false.
bool RowReader::take_quoted(std::string_view& line) {
  const std::size_t start = unquoted_.size();
  const std::int64_t first_line = lines_.line();
  const auto refuse = [&](const std::string& cause) {
    fail<FileError>(
        "{}, line {}: a field opens a quote that {}; if quotes are ordinary characters in this file, set the "
        "option `quotes` to false",
        path(), first_line, cause);
  };

  std::string_view rest = line.substr(1);
  while (true) {
    const std::size_t quote = rest.find('"');
    unquoted_ += rest.substr(0, quote);
    if (unquoted_.size() > max_row.count()) refuse(text("is not closed within {}", max_row));
    if (quote == std::string_view::npos) {
      const std::optional<std::string_view> more = lines_.next();
      if (!more) refuse("is never closed");
      unquoted_ += '\n';
      rest = *more;
      continue;
    }
    rest.remove_prefix(quote + 1);
    if (!rest.starts_with('"')) break;
    unquoted_ += '"';
    rest.remove_prefix(1);
  }

  if (separator_ != ' ') skip_blanks(rest);
  if (rest.empty() || rest[0] == separator_) {
    line = rest;
    return true;
  }
  if (lines_.line() != first_line) refuse(text("closes in the middle of a field on line {}", lines_.line()));
  unquoted_.resize(start);
  return false;
}

void RowReader::split(std::string_view line) {
  unquoted_.clear();
  ends_.clear();
  fields_.clear();
  while (true) {
    if (ends_.size() == max_columns)
      fail<FileError>("{}, line {}: it has more than {} fields, which is the limit", path(), line_,
                      max_columns);
    skip_blanks(line);
    if (!quotes_ || !line.starts_with('"') || !take_quoted(line)) {
      const std::string_view field =
          line.substr(0, separator_ == ' ' ? line.find_first_of(" \t") : line.find(separator_));
      unquoted_ += field;
      line.remove_prefix(field.size());
    }
    ends_.push_back(unquoted_.size());
    if (line.empty()) break;
    line.remove_prefix(1);
  }
  for (std::size_t start = 0; const std::size_t end : ends_) {
    fields_.push_back(trimmed(std::string_view(unquoted_).substr(start, end - start)));
    start = end;
  }
}

std::vector<TextRow> read_rows(const std::string& path, const CsvOptions& options) {
  std::vector<TextRow> rows;
  for (RowReader row(path, options, options.separator.value_or(','), options.skip_lines.value_or(0));
       row.next();) {
    const auto fields = std::span(row.fields()).first(extent_of(row.fields()));
    if (!fields.empty()) rows.push_back({{fields.begin(), fields.end()}, row.line()});
  }
  return rows;
}

}  // namespace tare::data
