// Each file in this folder defines fuzz() for one reader, and becomes a libFuzzer program. `./run fuzz` runs
// them.
#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace tare::test {

/// `path` is a file in memory that holds `bytes`. It may throw a tare::Error, and nothing else.
void fuzz(const std::string& path, std::span<const std::byte> bytes);

}  // namespace tare::test
