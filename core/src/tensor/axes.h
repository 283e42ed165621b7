// Note [Axis labels]
//
// A tensor carries labels that say which axis holds the samples of a split batch, which axes are padded, and
// which axis holds the channels of a convolution. Each op and view declares an AxisMap, which carries the
// labels to the result. Labels are never guessed by comparing extents.
//
// An op that mixes or reduces a padded axis throws. So a public function that works along such an axis first
// masks the padding, and then drops the label. An op that mixes samples is reported to the BatchSplit.
#pragma once

#include <tare/core/op.h>

#include "base/thread_state.h"

namespace tare {

/// The location of a labelled axis. A reshape may have merged it with other axes, so the index along the
/// labelled axis is `position / inner % extent`.
struct AxisPlace {
  static AxisPlace whole(const Shape& shape, int axis) { return {axis, shape[axis], 1}; }
  explicit operator bool() const { return axis >= 0; }
  bool is_whole(const Shape& shape) const { return axis >= 0 && shape[axis] == extent; }
  friend bool operator==(const AxisPlace&, const AxisPlace&) = default;

  int axis = -1;
  std::int64_t extent = 1, inner = 1;
};

/// A padded axis: along `time`, the positions at or beyond a sequence's length are padding. A selection, such
/// as the result of boolean_mask() in a trace, is represented as a single sequence. Its row count is then a
/// scalar `lengths`, and `batch` equals `time`.
struct PaddedAxis {
  bool is_count() const { return lengths.rank() == 0; }
  /// Returns whether a reshape has merged `time` with another axis.
  bool is_merged(const Shape& shape) const {
    return !time.is_whole(shape) || (batch.axis == time.axis && !is_count());
  }

  Tensor lengths;  ///< One int64 for each index of `batch`.
  AxisPlace batch, time;
};

/// The samples of a batch that one replica or micro-batch has.
struct Shard {
  /// Returns a replica's shard. The first `total % replicas` shards get one extra sample, so the first shard
  /// is always the largest.
  static Shard of(std::int64_t total, int replica, int replicas) {
    const std::int64_t least = total / replicas;
    const std::int64_t extra = total % replicas;
    return {replica * least + (replica < extra ? replica : extra), least + (replica < extra ? 1 : 0), total};
  }
  friend bool operator==(const Shard&, const Shard&) = default;
  bool is_known() const { return total >= 0; }

  std::int64_t first = 0, count = 0, total = -1;
};

struct AxisLabels {
  AxisPlace samples = {};  ///< Set only while a batch is split.
  Shard shard = {};
  AxisPlace channels = {};
  std::vector<PaddedAxis> padded = {};
};

const AxisLabels& labels_of(const Tensor& x);
/// Returns the axes whose padding ops must exclude. Returns none inside PaddingIgnored or AxesIgnored.
std::span<const PaddedAxis> padded_axes(const Tensor& x);

// The next five functions change the labels of `y` and return it, so `y` must be a new handle.

Tensor with_labels(Tensor y, AxisLabels labels);
/// Labels `y` as [batch, time, ...] with these lengths, or as unpadded if `lengths` is undefined. A
/// selection's row count is kept.
Tensor attach_lengths(Tensor y, const Tensor& lengths);
/// Adds the labels of `x` to `y`, moving each to the axis that `map` gives.
Tensor map_axes(std::string_view op, const Tensor& x, Tensor y, const AxisMap& map);
/// Adds only the labels that involve no axis but the first. It is for a function that has excluded the
/// padding itself.
Tensor map_samples(std::string_view op, const Tensor& x, Tensor y);
/// Like map_axes(), for a `y` that is a reshape of `x`.
Tensor reshape_axes(const Tensor& x, Tensor y);

/// Returns where `place` ends up after a reshape, or an empty place if the reshape splits it.
AxisPlace reshaped(const AxisPlace& place, const Shape& from, const Shape& to, int taken_axis = -1);

[[noreturn]] void refuse_padding(std::string_view op, const Tensor& x);

/// Inside this scope, results get no labels, and nothing is masked or rejected. It is for a function that is
/// composed of other ops and applies its own AxisMap afterwards. Backward functions run inside it too.
class AxesIgnored : Scoped<bool> {
 public:
  AxesIgnored() : Scoped(this_thread.ignores_axes, true) {}
};

/// Inside this scope, ops treat padding as ordinary values, and their results have no padded axes. It is for
/// code that excludes the padding itself.
class PaddingIgnored : Scoped<bool> {
 public:
  PaddingIgnored() : Scoped(this_thread.ignores_padding, true) {}
};

}  // namespace tare
