#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace tare {

/// The samples of a batch that a replica has.
struct Shard {
  /// The first `total % replicas` have one more than the rest, so the first replica's is the largest.
  static Shard of(std::int64_t total, int replica, int replicas) {
    const std::int64_t least = total / replicas;
    const std::int64_t extra = total % replicas;
    return {replica * least + (replica < extra ? replica : extra), least + (replica < extra ? 1 : 0), total};
  }
  friend bool operator==(const Shard&, const Shard&) = default;
  bool is_known() const { return total >= 0; }

  std::int64_t first = 0, count = 0, total = -1;
};

/// Where the samples of a shard lie in a tensor. See samples.h.
struct SampleAxis {
  explicit operator bool() const { return axis >= 0; }
  friend bool operator==(const SampleAxis&, const SampleAxis&) = default;

  int axis = -1;
  Shard shard = {};
  std::int64_t repeats = 1;  ///< How often the axis runs through them, as after joining [time, batch].
};

/// A number that each replica told the others.
struct Exchange {
  std::string_view purpose;  ///< A literal.
  std::vector<std::int64_t> values;
};

}  // namespace tare
