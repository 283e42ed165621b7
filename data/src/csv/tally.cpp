#include "csv/tally.h"

#include <unordered_map>

#include "runtime/fail.h"
#include "runtime/log.h"

namespace tare::data {
namespace {

// A column of words is text if it goes beyond these, unless it is stated to be categorical.
constexpr std::size_t max_categories = 1U << 16U;
constexpr std::size_t max_category_bytes = 256;
// Up to this many are categories even if they seldom repeat.
constexpr std::size_t few_categories = 20;
// Numbers are kept as categories too, in case words outnumber them later. They get less room.
constexpr std::size_t max_number_categories = 1U << 10U;

bool holds_numbers(ColumnKind kind) { return kind == ColumnKind::numeric || kind == ColumnKind::integer; }

/// What is left of a category without case, a last full stop, or full-width forms. Each accented Latin
/// letter becomes '?', whether it is one character or a letter and its accent.
std::string skeleton(std::string_view category) {
  if (category.ends_with('.')) category.remove_suffix(1);
  std::string key;
  while (!category.empty()) {
    auto [code, bytes] = first_character(category);
    category.remove_prefix(std::max<std::size_t>(bytes, 1));
    if (code >= 0xFF01 && code <= 0xFF5E) code -= 0xFF01 - '!';
    if (code >= 'A' && code <= 'Z') code += 'a' - 'A';
    if (code >= 0x300 && code <= 0x36F && !key.empty()) {
      key.back() = '?';
    } else {
      append_character(key, code >= 0xC0 && code <= 0x24F ? U'?' : code);
    }
  }
  return key;
}

void warn_of_twins(const Column& column) {
  std::unordered_map<std::string, std::string_view> seen;
  for (const std::string& category : column.categories.words()) {
    const auto [twin, is_new] = seen.emplace(skeleton(category), category);
    if (is_new || category.size() < 2) continue;
    write_log(LogLevel::warning,
              text("csv: the column {} has both {} and {}, which differ only in case, accents, width or a "
                   "full stop, and are two categories",
                   shown(column.name), shown(twin->second), shown(category)));
    return;
  }
}

}  // namespace

Tally::Tally(const Schema& schema, std::size_t column)
    : options_(schema.options),
      stated_(schema.columns[column]),
      column_(column),
      is_collecting_(!stated_.is_stated || stated_.needs_categories()) {}

void Tally::check(const TableReader& row) const {
  if (!stated_.is_used || !stated_.is_stated || !holds_numbers(stated_.kind)) return;
  const std::string_view value = row[column_];
  if (is_missing(value, options_) || parse_number(value, options_.decimal.value_or('.'))) return;
  if (options_.decimal || !parse_number(value, ',')) row.refuse_as_number(column_);
}

void Tally::add(const TableReader& row) {
  const std::string_view value = row[column_];
  if (is_missing(value, options_)) {
    ++missing_;
    return;
  }
  if (!stated_.is_stated || holds_numbers(stated_.kind)) {
    const Form form = form_of(value);
    ++(form == Form::word ? words_ : form == Form::adorned ? adorned_ : numbers_);
    if (first(form).empty()) first_[static_cast<std::size_t>(form)] = row.quote(column_);
  }
  if (is_collecting_) collect(value);
}

void Tally::collect(std::string_view value) {
  if (!distinct_.contains(value)) distinct_.emplace(value);
  const std::size_t most = words_ == 0 ? max_number_categories : max_categories;
  if (!stated_.is_stated && (distinct_.size() > most || value.size() > max_category_bytes)) {
    is_collecting_ = false;
    distinct_ = decltype(distinct_)();
  }
}

ColumnKind Tally::inferred_kind() const {
  if (words_ + adorned_ == 0) return ColumnKind::numeric;
  if (stated_.is_used && numbers_ + adorned_ >= words_) {
    const std::string cause =
        adorned_ > words_ ? first(Form::adorned) + " is a number with a sign or unit that Tare does not read"
                          : text("{} is not a number, unlike {} of the column's values", first(Form::word),
                                 numbers_ + adorned_);
    fail<FileError>(
        "{}; correct it, add it to the option `missing_values`, or name the column in `categorical`, `text` "
        "or `drop`",
        cause);
  }
  const auto values = static_cast<std::size_t>(numbers_ + adorned_ + words_);
  const bool repeat = is_collecting_ && distinct_.size() <= std::max(few_categories, values / 2);
  return repeat ? ColumnKind::categorical : ColumnKind::text;
}

Column Tally::result() const {
  Column column{stated_.name, stated_.is_stated ? stated_.kind : inferred_kind(), {}, missing_};
  if (column.kind != ColumnKind::categorical) return column;
  column.categories = stated_.categories;
  if (is_collecting_) {
    std::vector<std::string> categories(distinct_.begin(), distinct_.end());
    std::ranges::sort(categories);
    column.categories = Vocabulary(std::move(categories));
    if (stated_.is_used) warn_of_twins(column);
  }
  return column;
}

}  // namespace tare::data
