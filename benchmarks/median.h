#pragma once

#include <algorithm>
#include <vector>

/// The upper one, if there are two.
inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}
