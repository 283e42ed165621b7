#pragma once

#include <mutex>

#include "base/owner.h"
#include "replica/context.h"
#include "tensor/tracer.h"

namespace tare::nn {

/// A number that steps read and update on their devices. While its tensor is released, the host keeps the
/// value.
template <class T>
class DeviceNumber {
 public:
  explicit DeviceNumber(T first = 0) : when_released_(first) {}

  /// Returns the tensor. The first call creates it immediately, even while a step is being traced.
  Tensor get() {
    const std::lock_guard lock(mutex_);
    Tensor& own = real_or_dry(tensor_);
    if (!own.defined()) {
      const OutsideReplicas for_all;
      const OwnerScope owner(memory::Kind::optimizer_state);
      own = eagerly([&] { return full({}, when_released_, {dtype_of<T>}); });
    }
    mirror_now(own);
    return own;
  }

  /// Returns the value, after waiting for the device.
  T read() {
    std::unique_lock lock(mutex_);
    if (!tensor_.defined()) return when_released_;
    const Tensor own = tensor_;
    lock.unlock();
    return own.item<T>();
  }

  /// Releases the tensor, so that the next get() starts from `value`. Call it only outside the replicas.
  void reset(T value) {
    const std::lock_guard lock(mutex_);
    when_released_ = value;
    std::exchange(tensor_, {}).release();
  }

 private:
  std::mutex mutex_;
  Tensor tensor_;
  T when_released_;
};

}  // namespace tare::nn
