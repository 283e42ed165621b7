// Note [Two instruction sets]
//
// Each file named *_simd.cpp is compiled twice, for AVX2 and for AVX-512, and Highway gives each copy its own
// HWY_NAMESPACE. Everything in such a file goes into that namespace. The macros below, which act only in the
// AVX2 copy, choose between the two at run time.
//
// The AVX-512 copy must have no static object with a constructor, because that constructor would run on every
// processor. That copy is linked last, so that the linker keeps the AVX2 version of any inline function that
// both copies use.
#pragma once

#include <hwy/highway.h>

#include "common/instruction_set.h"

#if HWY_TARGET == HWY_AVX2
/// Defines tare::name(), which calls the function of that name in the right namespace. `parameters` and
/// `arguments` are lists in parentheses.
#define TARE_SIMD_FUNCTION(Result, name, parameters, arguments) \
  namespace N_AVX3 {                                            \
  Result name parameters;                                       \
  }                                                             \
  Result name parameters { return (uses_avx512() ? N_AVX3::name : N_AVX2::name)arguments; } /* NOLINT */

/// Registers the Prepare function `name` as the CPU kernel of `TheOp`. The remaining arguments are its
/// KernelOptions.
#define TARE_SIMD_KERNEL(TheOp, name, ...)                                                      \
  TARE_SIMD_FUNCTION(std::unique_ptr<Kernel>, name, (const Op& op, const Signature& signature), \
                     (op, signature))                                                           \
  const KernelRegistration name##_registration(typeid(TheOp), DeviceType::cpu, name, __VA_ARGS__);
#elif HWY_TARGET == HWY_AVX3
#define TARE_SIMD_FUNCTION(...)
#define TARE_SIMD_KERNEL(...)
#else
#error "Tare's kernels are compiled for AVX2 and for AVX-512"
#endif
