#include "csv/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>

#include <utf8proc.h>

#include "text/utf8.h"

namespace tare::data {
namespace {

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

/// Parses a number in C syntax, with a decimal point and no grouping.
std::optional<Number> parse_plain(std::string_view field) {
  Number number;
  const auto [end, error] = std::from_chars(field.begin(), field.end(), number.value);
  if (error != std::errc() || end != field.end() || std::isnan(number.value)) return {};

  std::int64_t whole = 0;
  const auto [stop, whole_error] = std::from_chars(field.begin(), field.end(), whole);
  const std::string_view rest(stop, field.end());
  number.is_whole = whole_error != std::errc::invalid_argument &&
                    (rest.empty() || (rest[0] == '.' && rest.find_first_not_of('0', 1) == rest.npos));
  if (number.is_whole && whole_error == std::errc()) number.whole = whole;
  return number;
}

bool is_currency(std::string_view text) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(first_character(text).code)) == UTF8PROC_CATEGORY_SC;
}

bool is_adorned(std::string_view field) {
  constexpr std::size_t longest_unit = 5;
  for (const char* prefix :
       {"-", "(", "<", ">", "=", "~", "USD", "EUR", "GBP", "INR", "CHF", "Rs.", "Rs", "US$", "R$"})
    take_prefix(field, prefix);
  if (!field.empty() && is_currency(field)) field.remove_prefix(first_character(field).bytes);
  field = trimmed(field);
  const std::size_t end = field.find_last_of("0123456789") + 1;
  const std::string_view digits = field.substr(0, end), unit = field.substr(end);
  const bool is_unit = unit.empty() || is_currency(unit) ||
                       std::u32string_view(U" %\u00B0\u00A0\u202F)-").find(first_character(unit).code) !=
                           std::u32string_view::npos;
  return is_unit && unit.size() <= longest_unit && (parse_number(digits, '.') || parse_number(digits, ','));
}

}  // namespace

std::optional<Number> parse_number(std::string_view field, char decimal) {
  if (decimal == '.') {
    if (const std::optional<Number> number = parse_plain(field)) return number;
  }
  // Rewrite any other form in C syntax, and parse that.
  std::string plain;
  if (take_prefix(field, "-") || take_prefix(field, "\u2212")) {
    plain = "-";
  } else {
    take_prefix(field, "+");
  }
  const std::string_view first = take_digits(field);
  plain += first;

  const std::string_view other = decimal == '.' ? "," : ".";
  const bool may_group = !first.empty() && first.size() <= 3 && first[0] != '0';
  const bool is_grouped = may_group && field.starts_with(other);
  for (const std::string_view mark :
       std::to_array<std::string_view>({other, " ", "\u2009", "\u00A0", "\u202F", "'", "\u2019"})) {
    while (may_group && take_prefix(field, mark)) {
      const std::string_view group = take_digits(field);
      // Groups have three digits, or two in Indian notation such as 12,34,567.
      if (group.size() != 3 && !(group.size() == 2 && mark == "," && field.starts_with(mark))) return {};
      plain += group;
    }
  }
  if (take_prefix(field, {&decimal, 1})) plain += '.';
  if (field.starts_with('-') || field.find('.') != std::string_view::npos) return {};
  std::optional<Number> number = parse_plain(plain += field);
  if (number) number->is_grouped = is_grouped;
  return number;
}

Form form_of(std::string_view field) {
  const std::optional<Number> with_point = parse_number(field, '.');
  const std::size_t point = field.find('.'), comma = field.find(',');
  if (with_point && comma == std::string_view::npos) {
    if (point == std::string_view::npos) return Form::plain;
    return field.size() - point == 4 && parse_number(field, ',') ? Form::doubtful_point : Form::point;
  }
  const std::optional<Number> with_comma = parse_number(field, ',');
  if (with_point) return with_comma ? Form::doubtful_comma : Form::grouped_point;
  if (with_comma) return with_comma->is_grouped ? Form::grouped_comma : Form::comma;
  return is_adorned(field) ? Form::adorned : Form::word;
}

}  // namespace tare::data
