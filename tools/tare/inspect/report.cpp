#include "tare/inspect/report.h"

#include <fmt/format.h>
#include <tare/ops/view.h>

#include <cmath>

#include "base/fail.h"
#include "cli/json_line.h"
#include "text/printable.h"

namespace tare::tool {
namespace {

/// Formats a whole number in full, and any other number to 9 significant digits.
std::string shown(double value) {
  return value == std::round(value) ? fmt::format("{}", value) : fmt::format("{:.9g}", value);
}

}  // namespace

FieldReport FieldReport::of(const std::string& name, const Tensor& x) {
  FieldReport field{name, to_string(x.dtype()), x.shape()};
  field.add(x);
  return field;
}

void FieldReport::add(const Tensor& x) {
  constexpr std::int64_t at_once = 1 << 18;
  if (x.elements() > at_once) {
    for (const Tensor& half : split(flatten(x), {x.elements() / 2})) add(half);
    return;
  }
  for (const double value : x.to_vector<double>()) {
    if (std::isnan(value)) {
      ++missing;
    } else {
      sum += value;
    }
  }
}

void FieldReport::add(std::string_view bytes) {
  for (const unsigned char byte : bytes) sum += byte;
}

void print_table(const Report& report) {
  fmt::print("{}, {} record{}{}{}\n", report.format, with_commas(report.records),
             report.records == 1 ? "" : "s", report.details.empty() ? "" : ", ",
             data::printable(report.details));
  using Row = std::array<std::string, 5>;
  std::vector<Row> rows = {{"name", "dtype", "shape", "missing", "sum"}};
  for (const FieldReport& field : report.fields) {
    rows.push_back({data::printable(field.name), field.dtype, to_string(field.shape),
                    with_commas(field.missing), shown(static_cast<double>(field.sum))});
  }
  std::array<std::size_t, 5> widths{};
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const Row& row : rows) {
    fmt::print("{:<{}}  {:<{}}  {:<{}}  {:>{}}  {:>{}}\n", row[0], widths[0], row[1], widths[1], row[2],
               widths[2], row[3], widths[3], row[4], widths[4]);
  }
}

void print_json(const Report& report) {
  std::vector<cli::JsonObject> fields;
  for (const FieldReport& field : report.fields) {
    fields.push_back({{"name", field.name},
                      {"dtype", field.dtype},
                      {"shape", std::vector(field.shape.begin(), field.shape.end())},
                      {"missing", field.missing},
                      {"sum", static_cast<double>(field.sum)}});
  }
  cli::print_json({{"format", report.format},
                   {"records", report.records},
                   {"fields", fields},
                   {"details", report.details}});
}

}  // namespace tare::tool
