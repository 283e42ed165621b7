// Each reduction as a monoid, for all devices. `lift` turns an element into a total, `merge` combines totals
// in any grouping, and `finish` turns the final total into the result.
#pragma once

#include <cmath>
#include <limits>

#include "base/portable.h"
#include "reduce/op.h"

namespace tare {

template <class T>
using Wide =
    std::conditional_t<std::is_integral_v<T>, std::uint64_t, double>;  // Unsigned, so overflow wraps.

template <class T>
struct SumReducer {
  using Input = T;
  using Total = Wide<T>;
  using Result = T;
  Total divisor = 1;

  TARE_PORTABLE static Total identity() { return 0; }
  TARE_PORTABLE static Total lift(T x, std::int64_t /*position*/) { return static_cast<Total>(x); }
  TARE_PORTABLE static Total merge(Total a, Total b) { return a + b; }
  TARE_PORTABLE Result finish(Total total) const { return static_cast<T>(total / divisor); }
};

template <class T>
struct NormReducer : SumReducer<T> {
  TARE_PORTABLE static double lift(double x, std::int64_t /*position*/) { return x * x; }
  TARE_PORTABLE T finish(double total) const { return static_cast<T>(std::sqrt(total)); }
};

template <class T>
struct ProductReducer : SumReducer<T> {
  TARE_PORTABLE static Wide<T> identity() { return 1; }
  TARE_PORTABLE static Wide<T> merge(Wide<T> a, Wide<T> b) { return a * b; }
};

template <class T, bool largest>
struct ExtremeReducer {
  using Input = T;
  using Total = T;
  using Result = T;
  using Limits = std::numeric_limits<T>;
  static constexpr T top = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static constexpr T bottom = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();

  /// NaN beats any number.
  TARE_PORTABLE static bool beats(T a, T b) { return (largest ? a > b : a < b) | ((a != a) & (b == b)); }

  TARE_PORTABLE static T identity() { return largest ? T(bottom) : T(top); }
  TARE_PORTABLE static T lift(T x, std::int64_t /*position*/) { return x; }
  TARE_PORTABLE static T merge(T a, T b) { return beats(b, a) ? b : a; }
  TARE_PORTABLE T finish(T total) const { return total; }
};

template <class T, bool largest>
struct PositionReducer {
  using Input = T;
  struct Total {
    T value;
    std::int64_t position;
  };
  using Result = std::int64_t;
  using Extreme = ExtremeReducer<T, largest>;

  TARE_PORTABLE static Total identity() { return {Extreme::identity(), INT64_MAX}; }
  TARE_PORTABLE static Total lift(T x, std::int64_t position) { return {x, position}; }
  TARE_PORTABLE static Total merge(Total a, Total b) {
    if (Extreme::beats(a.value, b.value)) return a;
    return Extreme::beats(b.value, a.value) || b.position < a.position ? b : a;
  }
  TARE_PORTABLE Result finish(Total total) const { return total.position; }
};

/// The type that a kernel writes if it reads `Stored`. Sums of integers, and positions, are int64.
template <class R, class Stored>
using ResultOf = std::conditional_t<std::is_floating_point_v<typename R::Result> ||
                                        std::is_same_v<typename R::Total, typename R::Input>,
                                    Stored, typename R::Result>;

/// The size in bytes of the largest Total of any reducer.
inline constexpr std::size_t largest_total = 16;

/// Calls `f(reducer, Stored{})` with the reducer of `op`, and the type in which a kernel reads elements of
/// `dtype`.
template <class BFloat16, class Float16, class F>
void with_reducer(const Reduce& op, DType dtype, F call) {
  with_compute_type(dtype, [&]<class T>(T) {
    const auto f = [&](auto reducer) {
      if constexpr (std::is_same_v<T, float>) {
        if (dtype == bfloat16) return call(reducer, BFloat16{});
        if (dtype == float16) return call(reducer, Float16{});
      } else if constexpr (std::is_integral_v<T>) {
        if (size_of(dtype) == 1) return call(reducer, std::uint8_t{});
        if (dtype == int32) return call(reducer, std::int32_t{});
      }
      call(reducer, T{});
    };
    switch (op.kind) {
      case Reduce::Kind::sum: return f(SumReducer<T>{});
      case Reduce::Kind::mean: return f(SumReducer<T>{static_cast<Wide<T>>(op.folded.extent)});
      case Reduce::Kind::norm:
        if constexpr (std::is_floating_point_v<T>) f(NormReducer<T>{});
        return;
      case Reduce::Kind::prod: return f(ProductReducer<T>{});
      case Reduce::Kind::max: return f(ExtremeReducer<T, true>{});
      case Reduce::Kind::min: return f(ExtremeReducer<T, false>{});
      case Reduce::Kind::argmax: return f(PositionReducer<T, true>{});
      case Reduce::Kind::argmin: return f(PositionReducer<T, false>{});
    }
  });
}

}  // namespace tare
