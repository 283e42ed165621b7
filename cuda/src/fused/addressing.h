// Decides on the host whether a kernel can use vector accesses and 32-bit indices. A "run" is a group of
// adjacent elements that a thread loads or stores with vector accesses. 32-bit indices matter because a GPU
// has no 64-bit integer unit, so a 64-bit division takes about a hundred instructions.
#pragma once

#include <tare/core/op.h>

#include <algorithm>

#include "base/environment.h"
#include "dispatch/walk.h"

namespace tare::cuda {

/// The number of elements in 16 bytes, which is the most that a thread can load or store at once.
template <class T>
inline constexpr int run_width_of = 16 / sizeof(T);
inline int full_width(DType dtype) { return static_cast<int>(16 / size_of(dtype)); }

/// Returns whether an int can hold `count` plus one grid stride, so that a grid-stride loop cannot overflow.
inline bool fits_32_bits(std::int64_t count) {
  static const bool is_allowed = environment_switch("TARE_CUDA_INDEX32", true);
  return is_allowed && count < INT32_MAX - (1 << 24);
}

/// Returns whether an int can hold every operand's element count and largest offset.
inline bool fits_32_bits(const Signature& signature) {
  const auto fits = [](const TensorSpec& spec) {
    std::int64_t reach = 0;
    for (int axis = 0; axis < spec.shape.rank(); ++axis)
      reach += (spec.shape[axis] - 1) * std::abs(spec.strides[axis]);
    return fits_32_bits(std::max(reach, spec.shape.elements()));
  };
  return std::ranges::all_of(signature.inputs, fits) && std::ranges::all_of(signature.outputs, fits);
}

/// Returns whether every run of `width` positions in a walk over `spec` is contiguous and aligned.
inline bool has_whole_runs(const Walk& walk, const TensorSpec& spec, int width) {
  const auto is_multiple = [=](std::int64_t count) { return count % width == 0; };
  return walk.stride[0] == 1 && is_multiple(walk.extent[0]) &&
         std::all_of(walk.stride + 1, walk.stride + walk.rank, is_multiple) &&
         spec.alignment() >= std::min<std::size_t>(width * size_of(spec.dtype), 16);
}

/// Returns whether all `width` positions of a run read the same element, as in a broadcast along the last
/// axis.
inline bool is_constant_in_runs(const Walk& walk, int width) {
  return walk.stride[0] == 0 && walk.extent[0] % width == 0;
}

/// Returns whether contiguous operands, with rows of `length` elements, divide into aligned runs of `width`.
inline bool has_whole_runs(std::int64_t length, int width, const Specs& operands) {
  return length % width == 0 && std::ranges::all_of(operands, [=](const TensorSpec& spec) {
           return spec.alignment() >= std::min<std::size_t>(width * size_of(spec.dtype), 16);
         });
}

/// The index type and run width that a kernel is compiled for.
template <class TheIndex, int the_width>
struct Addressing {
  using Index = TheIndex;
  static constexpr int width = the_width;
};

struct AddressingChoice {
  /// Calls `f(Addressing<...>())`. Tensors that need 64-bit indices are rare, so they are not vectorised.
  template <int width, class F>
  void apply(F f) const {
    if (!is_32_bit) return f(Addressing<std::int64_t, 1>());
    by_runs ? f(Addressing<int, width>()) : f(Addressing<int, 1>());
  }
  int width(int of_a_run) const { return is_32_bit && by_runs ? of_a_run : 1; }

  bool is_32_bit, by_runs;
};

}  // namespace tare::cuda
