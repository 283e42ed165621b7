#pragma once

#include "pipeline/stage.h"

namespace tare::data {

/// Copies rows of a host tensor with any strides into a contiguous batch. Shuffled rows miss the CPU caches,
/// so add() only collects the copies, and run() performs them while prefetching several rows ahead.
class RowCopies {
 public:
  void add(const Tensor& source, std::span<const Pick> picks, const Tensor& target);
  void run();

 private:
  struct Copy {
    std::byte* to;
    const std::byte* from;
    std::int64_t bytes;
  };

  std::vector<Copy> copies_;
  std::int64_t bytes_ = 0;
  Tensors sources_;
};

/// Copies row `position` of `source` immediately into `target`, which has the shape of one row.
void copy_row(const Tensor& source, std::int64_t position, const Tensor& target);

}  // namespace tare::data
