// What nvcc gives device code, for a C++ compiler. It includes nothing, so it suits generated kernels too.
#pragma once

namespace tare::simulator {

struct Triple {
  unsigned x, y, z;
};

/// Where the running thread is. Only one runs at a time.
struct Position {
  Triple thread, block, threads, blocks;
};

extern Position position;

void barrier(int line);
/// Waits for the lanes in `mask`, and returns the `bits` that the lane `source` gave.
unsigned long long shuffle(unsigned mask, unsigned long long bits, unsigned source);
unsigned lane();

}  // namespace tare::simulator

inline const tare::simulator::Triple& threadIdx = tare::simulator::position.thread;
inline const tare::simulator::Triple& blockIdx = tare::simulator::position.block;
inline const tare::simulator::Triple& blockDim = tare::simulator::position.threads;
inline const tare::simulator::Triple& gridDim = tare::simulator::position.blocks;

// Blocks run one after another, so they can share a static variable. It keeps what the last block left.
#undef __shared__
#define __shared__ static
#undef __launch_bounds__
#define __launch_bounds__(...)

inline void __syncthreads(int line = __builtin_LINE()) { tare::simulator::barrier(line); }

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int lanes) {
  static_assert(sizeof(T) <= sizeof(unsigned long long));
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  bits = tare::simulator::shuffle(mask, bits, tare::simulator::lane() ^ static_cast<unsigned>(lanes));
  __builtin_memcpy(&value, &bits, sizeof(T));
  return value;
}

inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned long long>(a) * b >> 32U; }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }

// There are no floating-point atomics: their order would change results from run to run.
inline unsigned long long atomicCAS(unsigned long long* address, unsigned long long expected,
                                    unsigned long long desired) {
  const unsigned long long old = *address;
  if (old == expected) *address = desired;
  return old;
}
