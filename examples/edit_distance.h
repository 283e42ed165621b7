#pragma once

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

/// Returns the fewest insertions, deletions and substitutions that turn one sequence into the other.
template <class Sequence>
std::size_t edit_distance(const Sequence& a, const Sequence& b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const auto& token : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      diagonal = std::exchange(
          row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (token == b[j - 1] ? 0 : 1)}));
    }
  }
  return row.back();
}
