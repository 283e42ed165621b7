// A pipeline over an indexed source only ever rearranges positions. The source then reads a batch in one go.
#pragma once

#include <tare/data/dataset.h>

#include <functional>
#include <vector>

namespace tare::data {

inline Batch map(const Batch& batch, const std::function<Tensor(const Tensor&)>& function) {
  return {batch.inputs.map(function), batch.targets.map(function), batch.weights.map(function)};
}

/// The samples of the elements at some positions, joined along the first axis.
using Reader = std::function<Batch(std::vector<std::int64_t> positions)>;

class Stage {
 public:
  struct Extent {
    std::int64_t elements = 0;
    std::int64_t samples = 0;
    bool batched = false;
  };

  explicit Stage(Extent extent) : extent_(extent) {}
  virtual ~Stage() = default;

  const Extent& extent() const { return extent_; }
  /// Starts the next epoch.
  virtual Reader open() = 0;

 private:
  Extent extent_;
};

/// from_tensors(), with `finish` applied to what is read.
Dataset tensor_source(const Batch& all, std::function<Batch(Batch)> finish);

}  // namespace tare::data
