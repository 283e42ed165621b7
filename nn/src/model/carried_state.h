#pragma once

#include <tare/core/tensor.h>

#include <mutex>

namespace tare::nn {

/// The state that a stateful layer carries from one batch to the next, with the samples along the first axis.
/// Like a buffer, it is written when a step commits, and each replica holds all of it. Unlike a buffer, it
/// can change its batch size after a reset, so it is stored in checkpoints but not in weights files.
class CarriedState {
 public:
  /// Returns the state for the samples of `x`, with the shape [samples, each...]. The state starts as zeros.
  Tensor read(const Tensor& x, const Shape& each, DType dtype);
  /// Stores `next` as the new state for the samples of `x`.
  void write(const Tensor& x, const Tensor& next);

  /// Returns the state of the whole batch. It is undefined before the first batch, and after a reset.
  Tensor get();
  void set(const Tensor& value);

 private:
  std::mutex mutex_;
  Tensor value_;
};

}  // namespace tare::nn
