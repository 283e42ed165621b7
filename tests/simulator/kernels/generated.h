// What NVRTC predefines, for the C++ compiler that builds a generated kernel. No standard header: each would
// take longer to compile than the kernel.
#pragma once

#include "builtins.h"

#define __device__
#define __global__
#define __grid_constant__

// clang-format off
#define TARE_MATHS(name) \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
namespace tare {
TARE_MATHS(sqrt) TARE_MATHS(exp) TARE_MATHS(expm1) TARE_MATHS(log) TARE_MATHS(log1p) TARE_MATHS(sin) TARE_MATHS(cos)
TARE_MATHS(tanh) TARE_MATHS(floor) TARE_MATHS(ceil) TARE_MATHS(rint) TARE_MATHS(erf) TARE_MATHS(lgamma)
inline float fabsf(float x) { return __builtin_fabsf(x); }
inline float fmod(float a, float b) { return __builtin_fmodf(a, b); }
inline double fmod(double a, double b) { return __builtin_fmod(a, b); }
inline float pow(float a, float b) { return __builtin_powf(a, b); }
inline double pow(double a, double b) { return __builtin_pow(a, b); }
}  // namespace tare
// clang-format on

template <class Argument>
Argument argument_of(void (*kernel)(Argument));

/// Lets the simulator copy and pass the argument of a kernel that has one.
#define TARE_EXPORT_KERNEL(kernel)                                                      \
  extern "C" const unsigned long kernel##_argument_bytes = sizeof(argument_of(kernel)); \
  extern "C" void kernel##_thread(const void* argument) {                               \
    kernel(*static_cast<const decltype(argument_of(kernel))*>(argument));               \
  }
