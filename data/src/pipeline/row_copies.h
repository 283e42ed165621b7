#pragma once

#include "pipeline/stage.h"

namespace tare::data {

/// Copies entries of a host tensor of any strides to the rows of a contiguous one. Shuffled rows miss every
/// cache, so the copies of a whole batch are collected, and many are then asked of the memory at once.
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

/// One entry, at once, into a tensor of its shape.
void copy_row(const Tensor& source, std::int64_t position, const Tensor& target);

}  // namespace tare::data
