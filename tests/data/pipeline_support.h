#pragma once

#include <filesystem>
#include <numeric>

#include "support/expect.h"

namespace tare::test {

using Numbers = std::vector<std::int64_t>;

inline std::int64_t number_of(const data::Sample& sample) {
  return Tensor(sample.inputs).item<std::int64_t>();
}
inline Tensor scalar(std::int64_t number) { return Tensor::from({number}, Shape{}); }

inline Numbers from_to(std::int64_t first, std::int64_t end) {
  Numbers all(end - first);
  std::iota(all.begin(), all.end(), first);
  return all;
}

inline Numbers sorted(Numbers numbers) {
  std::ranges::sort(numbers);
  return numbers;
}

/// Returns the flattened inputs from the iterator's position to the end of the epoch.
inline Numbers rest(data::Dataset::Iterator next) {
  Numbers all;
  for (; next != std::default_sentinel; ++next)
    std::ranges::copy(Tensor(next->inputs).to_vector<std::int64_t>(), std::back_inserter(all));
  return all;
}
inline Numbers read(const data::Dataset& data) { return rest(data.begin()); }

/// Returns the same elements as a stream of unknown size.
inline data::Dataset streamed(const data::Dataset& data) {
  return data.filter([](const data::Sample&) { return true; });
}

/// Returns a data set whose sample i is a vector of i + 1 ones.
inline data::Dataset growing(std::int64_t count) {
  return data::from_function(
      count, [](std::int64_t i, data::Random&) { return data::Sample{ones({i + 1}, {int64}), scalar(i)}; });
}

inline std::int64_t live_threads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

}  // namespace tare::test
