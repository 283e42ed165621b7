// The start of every generated kernel. NVRTC has no standard library, so this includes nothing; the build
// joins it with convert.h and functions.h into one string.
#pragma once

#define TARE_PORTABLE __device__

namespace tare::fn {

template <class T>
__device__ T choose(bool condition, T a, T b) {
  return condition ? a : b;
}

}  // namespace tare::fn

namespace tare {

// The 16-bit types, by their bits. Both round to nearest, and ties to even.

struct BFloat16 {
  BFloat16() = default;
  __device__ explicit BFloat16(float x) {
    const unsigned all = __float_as_uint(x);
    bits = x != x ? 0x7FFFU : (all + 0x7FFFU + (all >> 16U & 1U)) >> 16U;
  }
  __device__ float value() const { return __uint_as_float(static_cast<unsigned>(bits) << 16U); }

  unsigned short bits;
};

struct Float16 {
  Float16() = default;
  __device__ explicit Float16(float x) {
    const unsigned size = __float_as_uint(x) & 0x7FFF'FFFFU;
    if (size >= 0x4780'0000U) {  // 65,536 and more.
      bits = x != x ? 0x7FFFU : 0x7C00U;
    } else if (size <
               0x3880'0000U) {  // Subnormal. Next to 0.5, a float's last bit is worth as much as theirs.
      bits = __float_as_uint(__uint_as_float(size) + 0.5F) - __float_as_uint(0.5F);
    } else {
      bits = (size - 0x3800'0000U + 0xFFFU + (size >> 13U & 1U)) >> 13U;
    }
    bits |= __float_as_uint(x) >> 16U & 0x8000U;
  }
  __device__ float value() const {
    const unsigned size = (bits & 0x7FFFU) << 13U;
    const unsigned scaled =
        size >= 0x0F80'0000U ? size | 0x7F80'0000U : __float_as_uint(__uint_as_float(size) * 0x1p112F);
    return __uint_as_float(scaled | (bits & 0x8000U) << 16U);
  }

  unsigned short bits;
};

}  // namespace tare
