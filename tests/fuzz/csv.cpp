#include <tare/data/csv.h>

#include <stdexcept>

#include "fuzz/fuzz.h"

void tare::test::fuzz(const std::string& path, std::span<const std::byte> bytes) {
  // The size chooses the options, so that any CSV file is a seed.
  const auto bit = [&](unsigned place) { return (bytes.size() >> place & 1U) != 0; };
  data::CsvOptions options{
      .packed = bit(0), .dtype = bit(1) ? float64 : float32, .missing = data::Missing::fill};
  if (bit(2)) options.header = bit(3);
  if (bit(4)) options.decimal = ',';

  options.like = data::describe_csv(path, options);
  if (bit(5) && options.like->columns[0].kind == data::ColumnKind::numeric) {
    options.like->columns[0].kind = data::ColumnKind::integer;
  }
  std::int64_t rows = 0;
  for ([[maybe_unused]] const data::Sample& row :
       data::csv(path, options).skip_errors({.at_most = 20}).take(1000))
    ++rows;
  if (rows > options.like->rows) throw std::logic_error("there are more rows than were described");
}
