#include <tare/data/json_lines.h>

#include "fuzz/fuzz.h"

void tare::test::fuzz(const std::string& path, std::span<const std::byte> bytes) {
  const data::Dataset lines = data::json_lines(path, {.dtype = bytes.size() % 2 == 0 ? float32 : float64});
  for ([[maybe_unused]] const data::Sample& line : lines.skip_errors({.at_most = 20}).take(1000)) {
  }
}
