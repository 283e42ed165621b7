// Checks and small helpers that op families share.
#pragma once

#include <tare/core/op.h>

#include <type_traits>

#include "base/fail.h"

namespace tare {

inline void require_floating(std::string_view op, DType dtype) {
  if (!is_floating(dtype)) {
    fail<TypeError>("{}: got {}, expected a floating-point tensor; convert it with to(float32)", op, dtype);
  }
}

inline void require_same_type(std::string_view op, DType a, DType b) {
  if (a != b)
    fail<TypeError>(
        "{}: got {} and {}, which do not mix; convert one of the tensors, for example with to({})", op, a, b,
        b);
}

inline void require_integers(std::string_view op, std::string_view what, DType dtype) {
  if (is_floating(dtype) || dtype == boolean) {
    // Converted to integers, a mask would pick entries 0 and 1, so it gets different advice.
    const bool is_mask = dtype == boolean && what == "indices";
    fail<TypeError>(
        "{}: got {} {}, expected integers; {}", op, dtype, what,
        is_mask ? "to select by a mask, use boolean_mask(x, mask)" : "convert them with to(int64)");
  }
}

inline Saved save_if(bool needed, const Tensor& x) { return needed ? Saved(x) : Saved(); }

/// A shape collapsed to three axes: the elements before, within and after a range of axes.
struct Folded {
  friend bool operator==(const Folded&, const Folded&) = default;
  std::int64_t outer, extent, inner;
};

inline Folded fold(const Shape& shape, int first, int last) {
  return {shape.slice(0, first).elements(), shape.slice(first, last).elements(),
          shape.slice(last, shape.rank()).elements()};
}

/// Calls `f(T{})` with float or double.
template <class F>
decltype(auto) with_real_type(DType dtype, F&& f) {
  return dtype == float64 ? f(double{}) : f(float{});
}

/// Calls `f(T{})` with the type that `dtype` is computed in: float, double or int64.
template <class F>
decltype(auto) with_compute_type(DType dtype, F&& f) {
  return is_floating(dtype) ? with_real_type(dtype, f) : f(std::int64_t{});
}

/// Calls `f(T{})` with an unsigned type of the size of `dtype`, for kernels that only move elements.
template <class F>
decltype(auto) with_bits_type(DType dtype, F&& f) {
  switch (size_of(dtype)) {
    case 1: return f(std::uint8_t{});
    case 2: return f(std::uint16_t{});
    case 4: return f(std::uint32_t{});
    default: return f(std::uint64_t{});
  }
}

}  // namespace tare
