// Scans all rows once, to detect each column's kind and categories, and the decimal mark.
#include <array>
#include <map>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "base/fail.h"
#include "base/log.h"
#include "csv/names.h"
#include "csv/table_reader.h"
#include "text/utf8.h"

namespace tare::data {
namespace {

// A column of words that exceeds either limit is text, unless the options declare it categorical.
constexpr std::size_t max_categories = 1U << 16U;
constexpr std::size_t max_category_bytes = 256;
// A column with at most this many distinct words is categorical, even if the words seldom repeat.
constexpr std::size_t few_categories = 20;
// Numbers are collected as possible categories too, in case words outnumber them later, but with a lower
// limit.
constexpr std::size_t max_number_categories = 1U << 10U;

bool holds_numbers(ColumnKind kind) { return kind == ColumnKind::numeric || kind == ColumnKind::integer; }

/// Returns the vocabulary of a categorical column. "True" and "TRUE" become one category. Other words that
/// differ only in case or accents are ambiguous, so they throw unless the column's kind was given.
Vocabulary categories_from(const std::vector<std::string>& words, const SchemaColumn& column) {
  const bool are_booleans = std::ranges::all_of(words, is_boolean);
  std::map<std::string, std::string> by_key;
  for (const std::string& word : words) {
    const auto [twin, is_new] = by_key.emplace(
        folded(std::string_view(word).substr(0, word.size() - (word.ends_with('.') ? 1 : 0))), word);
    if (is_new || are_booleans || word.size() < 2 || column.is_stated || !column.is_used) continue;
    fail<FileError>(
        "csv: the column {} has both {} and {}; correct one of them, or name the column in the option "
        "`categorical` to keep both",
        shown(column.name), shown(twin->second), shown(word));
  }
  const auto spellings = std::views::values(by_key);
  return Vocabulary(are_booleans ? std::vector(spellings.begin(), spellings.end()) : words);
}

/// Collects statistics about the values of one column, in bounded memory.
class Tally {
 public:
  Tally(const Schema& schema, std::size_t column)
      : options_(schema.options),
        stated_(schema.columns[column]),
        column_(column),
        is_collecting_(!stated_.is_stated || stated_.needs_categories()) {}

  /// Throws a FileError if the options declare the column numeric and the row's value is not a number.
  void check(const TableReader& row) const {
    if (!stated_.is_used || !stated_.is_stated || !holds_numbers(stated_.kind)) return;
    const std::string_view value = row[column_];
    if (is_missing(value, options_) || parse_number(value, options_.decimal.value_or('.'))) return;
    if (options_.decimal || !parse_number(value, ',')) row.refuse_as_number(column_);
  }

  void add(const TableReader& row) {
    const std::string_view value = row[column_];
    if (is_missing(value, options_)) {
      ++missing_;
      return;
    }
    if (!stated_.is_stated || holds_numbers(stated_.kind)) {
      const Form form = form_of(value);
      ++(form == Form::word ? words_ : form == Form::adorned ? adorned_ : numbers_);
      if (form == Form::word && first_words_.size() < 3 && std::ranges::count(first_words_, value) == 0)
        first_words_.emplace_back(value);
      if (first(form).empty()) first_[static_cast<std::size_t>(form)] = row.quote(column_);
    }
    if (is_collecting_) collect(value);
  }

  /// Returns the column's description. Throws a FileError if the column is used and its kind is ambiguous.
  Column result() const {
    Column column{stated_.name, stated_.is_stated ? stated_.kind : inferred_kind(), {}, missing_};
    if (column.kind != ColumnKind::categorical) return column;
    column.categories = stated_.categories;
    if (is_collecting_) {
      std::vector<std::string> categories(distinct_.begin(), distinct_.end());
      std::ranges::sort(categories);
      column.categories = categories_from(categories, stated_);
    }
    return column;
  }

  /// Returns TableReader::quote() for the first value that had this form, or an empty string.
  const std::string& first(Form form) const { return first_[static_cast<std::size_t>(form)]; }

 private:
  void collect(std::string_view value) {
    if (!distinct_.contains(value)) distinct_.emplace(value);
    const std::size_t most = words_ == 0 ? max_number_categories : max_categories;
    if (!stated_.is_stated && (distinct_.size() > most || value.size() > max_category_bytes)) {
      is_collecting_ = false;
      distinct_ = decltype(distinct_)();
    }
  }

  ColumnKind inferred_kind() const {
    if (words_ + adorned_ == 0) return ColumnKind::numeric;
    // Numbers mixed with many different words are codes, such as ticket numbers. One or two distinct words
    // among numbers are probably mistakes.
    const std::int64_t figures = numbers_ + adorned_;
    const bool are_strays = figures >= words_
                                ? first_words_.size() < 3 || 20 * words_ < figures || adorned_ > words_
                                : first_words_.size() == 1 && figures > 0;
    if (stated_.is_used && are_strays) {
      const std::string cause =
          adorned_ > words_
              ? first(Form::adorned) + " is a number with a sign or unit that Tare does not read"
              : text("{} is not a number, unlike {} of the column's values", first(Form::word), figures);
      fail<FileError>(
          "{}; correct it, add it to the option `missing_values`, or name the column in `categorical`, "
          "`text` or `drop`",
          cause);
    }
    const auto values = static_cast<std::size_t>(figures + words_);
    const bool repeat = is_collecting_ && distinct_.size() <= std::max(few_categories, values / 2);
    return repeat ? ColumnKind::categorical : ColumnKind::text;
  }

  const CsvOptions& options_;
  const SchemaColumn& stated_;
  std::size_t column_;
  std::int64_t missing_ = 0, numbers_ = 0, adorned_ = 0, words_ = 0;
  std::array<std::string, static_cast<std::size_t>(Form::word) + 1> first_;
  std::vector<std::string> first_words_;  // Up to three distinct ones.
  bool is_collecting_;
  std::unordered_set<std::string, TextHash, std::equal_to<>> distinct_;
};

using Tallies = std::vector<const Tally*>;

std::string first_of(const Tallies& tallies, std::initializer_list<Form> forms) {
  for (const Tally* tally : tallies) {
    for (const Form form : forms) {
      if (!tally->first(form).empty()) return tally->first(form);
    }
  }
  return "";
}

/// Detects the decimal mark from the unambiguous values. "1,234" is read as 1234 only if another value in the
/// same column clearly groups thousands, because a wrong guess is off by a factor of 1,000.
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
    const bool groups = !tally->first(is_comma ? Form::grouped_comma : Form::grouped_point).empty();
    std::string doubtful = groups ? "" : tally->first(is_comma ? Form::doubtful_point : Form::doubtful_comma);
    // Semicolons are typical of countries that write 1234 as 1.234.
    if (doubtful.empty() && has_semicolons && point.empty() && !is_comma)
      doubtful = tally->first(Form::doubtful_point);
    if (!doubtful.empty()) {
      fail<FileError>("{} may have decimals or grouped thousands; set the option `decimal` to '.' or ','",
                      doubtful);
    }
  }
  return is_comma ? ',' : '.';
}

}  // namespace

Table scan(const Files& files, const Schema& schema) {
  const Layout& layout = schema.files.at(files.paths()[0]).layout;
  Table table{.separator = layout.separator, .header = !layout.header.empty()};
  std::vector<Tally> tallies;
  tallies.reserve(schema.columns.size());
  for (std::size_t i = 0; i < schema.columns.size(); ++i) tallies.emplace_back(schema, i);

  std::string first_error;
  bool has_semicolons = false;
  for (const std::string& path : files.paths()) {
    for (TableReader row(path, schema);;) {
      try {
        if (!row.next()) break;
        for (const Tally& tally : tallies) tally.check(row);
        for (Tally& tally : tallies) tally.add(row);
        ++table.rows;
      } catch (const FileError& error) {
        if (table.bad_rows++ == 0) first_error = error.what();
      }
    }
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
    if (holds_numbers(kind) && schema.columns[i].is_used) of_numbers.push_back(&tallies[i]);
  }
  table.decimal = schema.options.decimal ? *schema.options.decimal : find_decimal(of_numbers, has_semicolons);
  return table;
}

Table describe_csv(const Files& files, const CsvOptions& options) {
  return scan(files, Schema(files, options));
}

const Column& Table::operator[](std::string_view name) const {
  const std::vector<std::string> names = names_of(columns);
  const std::optional<std::size_t> found = NameIndex(names).find(std::string(name));
  if (!found) fail<ValueError>("Table: there is no column {}, only {}", shown(name), listed(names));
  return columns[*found];
}

std::string to_string(ColumnKind kind) {
  constexpr std::array names = {"numeric", "integer", "categorical", "text"};
  return names.at(static_cast<std::size_t>(kind));
}

}  // namespace tare::data
