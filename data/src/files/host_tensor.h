// Allocates tensors for readers to fill. The tensors are always on the host and outside the memory cap,
// whatever the calling thread's device and mode.
#pragma once

#include <span>

#include "tensor/impl.h"
#include "tensor/tracer.h"

namespace tare::data {

/// Returns an uninitialised tensor.
inline Tensor host_tensor(const Shape& shape, DType dtype) {
  const Scoped eager(this_thread.mode, Mode::eager);
  const OwnerScope owner(nullptr, memory::Kind::data);
  return allocate(TensorSpec::dense(shape, dtype), Device::cpu());
}

/// The memory of a contiguous host tensor.
template <class T = std::byte>
std::span<T> memory_of(const Tensor& x) {
  const TensorImpl& impl = TensorImpl::of(x);
  return {reinterpret_cast<T*>(impl.data()), impl.spec.bytes() / sizeof(T)};
}

inline Tensor host_integer(std::int64_t value) {
  Tensor scalar = host_tensor({}, int64);
  memory_of<std::int64_t>(scalar)[0] = value;
  return scalar;
}

}  // namespace tare::data
