// The last part of a sharded update. See Note [Sharded updates].
#pragma once

#include <tare/core/tensor.h>

namespace tare::nn {

/// Gives each replica the parts of some weights that the others have updated.
class WeightGathering {
 public:
  /// It takes its memory now.
  explicit WeightGathering(const Tensors& weights);
  void run() const;

 private:
  std::vector<Tensors> groups_;
  Tensor buffer_;
};

}  // namespace tare::nn
