// Fast division by a number that is known only at launch, and the strided indexing that is built on it.
#pragma once

#include <bit>

#include "fused/addressing.h"
#include "kernels/launch.cuh"

namespace tare::cuda {

template <class Index>
struct Division {
  Index quotient, remainder;
};

template <class Index>
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(std::int64_t value) : value_(value) {}

  __device__ Index value() const { return value_; }
  __device__ Division<Index> divide(Index n) const { return {n / value_, n % value_}; }

 private:
  Index value_;
};

/// Divides by multiplying by the reciprocal (Granlund and Montgomery, 1994), which is exact for any
/// non-negative int.
template <>
class Divisor<int> {
 public:
  Divisor() = default;
  explicit Divisor(std::int64_t value)
      : value_(static_cast<int>(value)),
        shift_(std::bit_width(static_cast<std::uint32_t>(value - 1))),
        reciprocal_(static_cast<std::uint32_t>((((std::int64_t{1} << shift_) - value) << 32U) / value + 1)) {}

  __device__ int value() const { return value_; }
  __device__ Division<int> divide(int n) const {
    const auto bits = static_cast<std::uint32_t>(n);
    const auto quotient = static_cast<int>((__umulhi(bits, reciprocal_) + bits) >> shift_);
    return {quotient, n - quotient * value_};
  }

 private:
  int value_;
  std::uint32_t shift_, reciprocal_;
};

/// The device-side form of a Walk, with `Index` arithmetic.
template <class Index>
class DeviceWalk {
 public:
  DeviceWalk() = default;
  explicit DeviceWalk(const Walk& walk) : rank_(walk.rank) {
    for (int axis = 0; axis < rank_; ++axis) {
      extent_[axis] = Divisor<Index>(walk.extent[axis]);
      stride_[axis] = static_cast<Index>(walk.stride[axis]);
    }
  }

  __device__ Index offset_of(Index position) const {
    Index offset = 0;
#pragma unroll 1
    for (int axis = 0; axis < rank_ - 1; ++axis) {
      const auto [outer, own] = extent_[axis].divide(position);
      offset += own * stride_[axis];
      position = outer;
    }
    return offset + position * stride_[rank_ - 1];
  }

 private:
  int rank_ = 0;
  Divisor<Index> extent_[Shape::max_rank] = {};
  Index stride_[Shape::max_rank] = {};
};

}  // namespace tare::cuda
