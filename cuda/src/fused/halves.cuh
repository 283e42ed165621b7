// The 16-bit floating-point types, for both hand-written and generated kernels. NVRTC cannot find NVIDIA's
// headers for them unless a toolkit is installed, so this file includes nothing. Both types round to nearest,
// with ties to even.
#pragma once

namespace tare::cuda {

struct BFloat16 {
  BFloat16() = default;
  __device__ explicit BFloat16(float x) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
#else
    const unsigned all = __float_as_uint(x);
    bits = x != x ? 0x7FFFU : (all + 0x7FFFU + (all >> 16U & 1U)) >> 16U;
#endif
  }
  __device__ explicit operator float() const { return __uint_as_float(static_cast<unsigned>(bits) << 16U); }

  /// Rounds two numbers with one instruction. The first is the low half of the result.
  __device__ static unsigned pair(float first, float second) {
    unsigned both = 0;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(second), "f"(first));
#else
    both = BFloat16(first).bits | static_cast<unsigned>(BFloat16(second).bits) << 16U;
#endif
    return both;
  }
  __device__ static float half_of(unsigned pair, int which) {
    return __uint_as_float(which == 0 ? pair << 16U : pair & 0xFFFF'0000U);
  }
  /// Rounds `x` to bfloat16 precision. It uses pair(), whose instruction is faster than the scalar
  /// conversion.
  __device__ static float rounded(float x) { return __uint_as_float(pair(0, x)); }

  unsigned short bits;
};

struct Float16 {
  Float16() = default;
#ifdef __CUDACC__
  __device__ explicit Float16(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  __device__ explicit operator float() const {
    float x = 0;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
#else  // The simulated device compiles kernels for the host.
  explicit Float16(float x) : bits(__builtin_bit_cast(unsigned short, static_cast<_Float16>(x))) {}
  explicit operator float() const { return static_cast<float>(__builtin_bit_cast(_Float16, bits)); }
#endif

  __device__ static unsigned pair(float first, float second) {
    unsigned both = 0;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(second), "f"(first));
#else
    both = Float16(first).bits | static_cast<unsigned>(Float16(second).bits) << 16U;
#endif
    return both;
  }
  __device__ static float half_of(unsigned pair, int which) {
    Float16 half;
    half.bits = static_cast<unsigned short>(which == 0 ? pair : pair >> 16U);
    return static_cast<float>(half);
  }
  __device__ static float rounded(float x) { return half_of(pair(x, 0), 0); }

  unsigned short bits;
};

/// The type in which a kernel computes with elements that are stored as `Stored`.
template <class Stored>
struct ComputeType {
  using Type = Stored;
};
template <>
struct ComputeType<BFloat16> {
  using Type = float;
};
template <>
struct ComputeType<Float16> {
  using Type = float;
};
template <class Stored>
using Computed = typename ComputeType<Stored>::Type;

}  // namespace tare::cuda
