// The last part of a sharded update. See Note [Sharded updates].
#pragma once

#include <tare/core/tensor.h>

namespace tare::nn {

/// All-gathers weights, so that each replica gets the shards that the others have updated.
class WeightGathering {
 public:
  /// Allocates all the memory that run() needs.
  explicit WeightGathering(const Tensors& weights);
  void run() const;

 private:
  std::vector<Tensors> groups_;
  Tensor buffer_;
};

}  // namespace tare::nn
