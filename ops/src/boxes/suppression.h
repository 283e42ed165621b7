// The greedy loop of non-maximum suppression, for all devices.
#pragma once

#include "tasks/per_task.h"

namespace tare {

/// (boxes, classes, is_candidate) -> is_kept. The boxes are [images, count, 4], sorted with the highest score
/// first. The int64 classes and the bool flags are [images, count]. After `most` boxes have been kept, the
/// remaining flags are meaningless.
template <class T>
struct Suppression : TaskStep {
  static constexpr const char* name = "nms";
  static constexpr bool has_team = true;

  void describe(Attributes& list) const { list.add("threshold", threshold).add("most", most); }
  Specs infer(const Specs& /*inputs*/) const { return {TensorSpec::dense({images, count}, boolean)}; }
  std::int64_t tasks() const { return images; }
  std::int64_t cost() const { return count * most; }

  template <class Team>
  TARE_PORTABLE void operator()(std::int64_t image, const TaskOperands& x, const Team& team) const {
    const T* boxes = x.in<T>(0) + image * count * 4;
    const std::int64_t* classes = x.in<std::int64_t>(1) + image * count;
    bool* is_kept = x.out<bool>(0) + image * count;
    team.for_each(0, count, [&](std::int64_t i) { is_kept[i] = x.in<bool>(2)[image * count + i]; });
    team.sync();
    // Threads change only the flags after the current box, so they all agree on which box that is.
    for (std::int64_t i = 0, found = 0; i < count && found < most; ++i) {
      if (!is_kept[i]) continue;
      ++found;
      team.for_each(i + 1, count, [&](std::int64_t j) {
        if (is_kept[j] && classes[j] == classes[i] && overlaps(boxes + 4 * i, boxes + 4 * j))
          is_kept[j] = false;
      });
      team.sync();
    }
  }

  TARE_PORTABLE bool overlaps(const T* a, const T* b) const {
    const auto common = [&](int i) {
      return (a[i + 2] < b[i + 2] ? a[i + 2] : b[i + 2]) - (a[i] > b[i] ? a[i] : b[i]);
    };
    const T width = common(0), height = common(1);
    if (!(width > 0 && height > 0)) return false;
    const T both = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]);
    return width * height / (both - width * height) > threshold;
  }

  std::int64_t images, count, most;
  double threshold;
};

}  // namespace tare
