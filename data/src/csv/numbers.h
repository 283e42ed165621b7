// Numbers as spreadsheets write them: with a decimal point or comma, and perhaps with grouped thousands.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tare::data {

struct Number {
  double value = 0;
  bool is_whole = false;                   ///< Written in digits alone, or with only zeros after the mark.
  std::optional<std::int64_t> whole = {};  ///< The exact value of a whole number, if it fits.
  bool is_grouped = false;                 ///< Has a point or a comma as a thousands separator.
};

std::optional<Number> parse_number(std::string_view field, char decimal);

/// What a field says about the decimal mark of its file.
enum class Form : std::uint8_t {
  plain,           // 12
  point,           // 1.5
  comma,           // 1,5
  grouped_point,   // 1,234.5 or 1,234,567
  grouped_comma,   // 1.234,5 or 1.234.567
  doubtful_point,  // 1.234
  doubtful_comma,  // 1,234
  adorned,         // $12, 12%, 12 kg, <12 or (12), which are not read as numbers
  word,
};

Form form_of(std::string_view field);
inline bool is_number(Form form) { return form < Form::adorned; }

}  // namespace tare::data
