// Pack wraps a Highway vector so that it behaves like a number, as elementwise/functions.h and
// recurrent/cells.h expect. Every element goes through the same instructions, so no result depends on where a
// value lies in memory.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cstdint>
#include <cstring>

#include "common/checks.h"
#include "simd/target.h"

namespace tare::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using BFloat16 = Eigen::bfloat16;
using Float16 = Eigen::half;
template <class T>
constexpr bool is_half = std::is_same_v<T, BFloat16> || std::is_same_v<T, Float16>;
/// A whole number from -128 to 127, which is stored with 128 added.
enum class Offset8 : std::uint8_t {};
/// The type in which a stored type is computed.
template <class Stored>
using Computed = std::conditional_t<is_half<std::remove_const_t<Stored>>, float, std::remove_const_t<Stored>>;

/// Calls `f(Stored{})` with the floating-point type that `dtype` stands for.
template <class F>
decltype(auto) with_stored_type(DType dtype, F&& f) {
  return dtype == bfloat16 ? f(BFloat16{}) : dtype == float16 ? f(Float16{}) : with_real_type(dtype, f);
}

template <class T>
struct Mask {
  friend Mask operator&(Mask a, Mask b) { return {hn::And(a.lanes, b.lanes)}; }
  friend Mask operator|(Mask a, Mask b) { return {hn::Or(a.lanes, b.lanes)}; }
  hn::Mask<hn::ScalableTag<T>> lanes;
};

template <class T>
struct Pack {
  using Tag = hn::ScalableTag<T>;
  using Lanes = hn::Vec<Tag>;
  static constexpr int size = HWY_MAX_BYTES / sizeof(T);

  Pack() = default;
  Pack(T each) : lanes(hn::Set(Tag(), each)) {}
  Pack(Lanes lanes) : lanes(lanes) {}

  // Memory may hold T or a narrower type. With a count, only that many elements are touched.

  template <class Stored>
  [[gnu::always_inline]] static Pack load(const Stored* from) {
    const auto widened = [](auto tag, auto values) {
      if constexpr (std::is_same_v<decltype(values), hn::Vec<decltype(tag)>>) {
        return values;
      } else {
        return hn::PromoteTo(tag, values);
      }
    };
    if constexpr (is_half<Stored>) {
      using Half = std::conditional_t<std::is_same_v<Stored, Float16>, hwy::float16_t, hwy::bfloat16_t>;
      const auto halves = hn::LoadU(hn::Rebind<Half, Tag>(), reinterpret_cast<const Half*>(from));
      return widened(Tag(), widened(hn::Rebind<float, Tag>(), halves));
    } else if constexpr (std::is_same_v<Stored, Offset8>) {
      const auto bytes =
          hn::LoadU(hn::Rebind<std::uint8_t, Tag>(), reinterpret_cast<const std::uint8_t*>(from));
      return hn::Sub(hn::ConvertTo(Tag(), hn::PromoteTo(hn::Rebind<std::int32_t, Tag>(), bytes)),
                     hn::Set(Tag(), 128));
    } else {
      return widened(Tag(), hn::LoadU(hn::Rebind<Stored, Tag>(), from));
    }
  }

  /// Loads `count` elements, and fills the other lanes with `rest`.
  template <class Stored>
  [[gnu::always_inline]] static Pack load(const Stored* from, std::int64_t count, T rest = 0) {
    if (count >= size) [[likely]]
      return load(from);
    const auto mask = first(count).lanes;
    if constexpr (is_half<Stored> || std::is_same_v<Stored, Offset8>) {
      Stored some[size] = {};
      std::copy_n(from, count, some);
      return hn::IfThenElse(mask, load(some).lanes, Pack(rest).lanes);
    } else {
      return hn::IfThenElse(mask, hn::MaskedLoad(mask, Tag(), from), Pack(rest).lanes);
    }
  }

  template <class Stored>
  [[gnu::always_inline]] void store(Stored* to) const {
    if constexpr (std::is_same_v<Stored, Float16>) {
      const hn::Rebind<hwy::float16_t, Tag> halves;
      hn::StoreU(hn::DemoteTo(halves, lanes), halves, reinterpret_cast<hwy::float16_t*>(to));
    } else if constexpr (std::is_same_v<Stored, BFloat16>) {
      const hn::Rebind<std::uint16_t, Tag> halves;
      hn::StoreU(hn::DemoteTo(halves, rounded_to_bfloat16()), halves, reinterpret_cast<std::uint16_t*>(to));
    } else {
      hn::StoreU(lanes, Tag(), to);
    }
  }

  template <class Stored>
  [[gnu::always_inline]] void store(Stored* to, std::int64_t count) const {
    if (count >= size) [[likely]]
      return store(to);
    if constexpr (is_half<Stored>) {
      Stored all[size];
      store(all);
      std::copy_n(all, count, to);
    } else {
      hn::BlendedStore(lanes, first(count).lanes, Tag(), to);
    }
  }

  /// Rounds each lane to the nearest value that `Half` can represent.
  template <class Half>
  Pack rounded() const {
    if constexpr (std::is_same_v<Half, BFloat16>) {
      return hn::BitCast(Tag(), hn::ShiftLeft<16>(rounded_to_bfloat16()));
    } else {
      return hn::PromoteTo(Tag(), hn::DemoteTo(hn::Rebind<hwy::float16_t, Tag>(), lanes));
    }
  }

  /// Returns a mask that is true in the first `count` lanes.
  static Mask<T> first(std::int64_t count) {
    return {hn::FirstN(Tag(), static_cast<std::size_t>(std::clamp<std::int64_t>(count, 0, size)))};
  }
  T sum() const { return hn::GetLane(hn::SumOfLanes(Tag(), lanes)); }
  T max() const { return hn::GetLane(hn::MaxOfLanes(Tag(), lanes)); }

  friend Pack operator-(Pack a) { return hn::Neg(a.lanes); }
  friend Pack operator+(Pack a, Pack b) { return hn::Add(a.lanes, b.lanes); }
  friend Pack operator-(Pack a, Pack b) { return hn::Sub(a.lanes, b.lanes); }
  friend Pack operator*(Pack a, Pack b) { return hn::Mul(a.lanes, b.lanes); }
  friend Pack operator/(Pack a, Pack b) { return hn::Div(a.lanes, b.lanes); }
  /// Adds `a * b`, as a fused multiply-add.
  void add_product(Pack a, Pack b) { lanes = hn::MulAdd(a.lanes, b.lanes, lanes); }

  friend Mask<T> operator==(Pack a, Pack b) { return {hn::Eq(a.lanes, b.lanes)}; }
  /// Unlike Highway's, it is true for NaN.
  friend Mask<T> operator!=(Pack a, Pack b) { return {hn::Not(hn::Eq(a.lanes, b.lanes))}; }
  friend Mask<T> operator<(Pack a, Pack b) { return {hn::Lt(a.lanes, b.lanes)}; }
  friend Mask<T> operator>(Pack a, Pack b) { return b < a; }
  friend Mask<T> operator<=(Pack a, Pack b) { return (a < b) | (a == b); }

  Lanes lanes;

 private:
  /// Rounds to the nearest bfloat16, with ties to even. Highway's own conversion truncates.
  auto rounded_to_bfloat16() const {
    const hn::RebindToUnsigned<Tag> words;
    const auto bits = hn::BitCast(words, lanes), upper = hn::ShiftRight<16>(bits);
    const auto rounded = hn::ShiftRight<16>(bits + hn::Set(words, 0x7FFF) + (upper & hn::Set(words, 1)));
    const auto is_number = hn::RebindMask(words, hn::Eq(lanes, lanes));
    return hn::BitCast(hn::RebindToSigned<Tag>(),
                       hn::IfThenElse(is_number, rounded, upper | hn::Set(words, 0x40)));
  }
};

template <class T>
Pack<T> choose(Mask<T> mask, Pack<T> a, Pack<T> b) {
  return hn::IfThenElse(mask.lanes, a.lanes, b.lanes);
}

/// Swaps the rows and columns of a square.
template <class T, int size>
[[gnu::always_inline]] inline void transpose(Pack<T> (&rows)[size]) {
  const typename Pack<T>::Tag tag;
  // AVX-512 gathers lanes from anywhere in one instruction. AVX2 does so only within each half.
  constexpr int group = HWY_MAX_BYTES == 64 ? size : size / 2;
#pragma GCC unroll 4
  for (int done = 1; done < group; done *= 2) {
    Pack<T> next[size];
#pragma GCC unroll 8
    for (int i = 0; i < size / 2; ++i) {
      if constexpr (group == size) {
        next[i] = hn::ConcatEven(tag, rows[2 * i + 1].lanes, rows[2 * i].lanes);
        next[i + size / 2] = hn::ConcatOdd(tag, rows[2 * i + 1].lanes, rows[2 * i].lanes);
      } else {
        const int from = i + i / (group / 2) * (group / 2);
        next[2 * i] = hn::InterleaveLower(tag, rows[from].lanes, rows[from + group / 2].lanes);
        next[2 * i + 1] = hn::InterleaveUpper(tag, rows[from].lanes, rows[from + group / 2].lanes);
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < size; ++i) rows[i] = next[i];
  }
#pragma GCC unroll 4
  for (int i = group; i < size; ++i) {
    const auto upper = rows[i - group].lanes, lower = rows[i].lanes;
    rows[i - group] = hn::ConcatLowerLower(tag, lower, upper);
    rows[i] = hn::ConcatUpperUpper(tag, lower, upper);
  }
}

/// Returns `count` rounded up to whole packs.
template <class T>
constexpr std::int64_t padded(std::int64_t count) {
  return (count + Pack<T>::size - 1) / Pack<T>::size * Pack<T>::size;
}

/// Calls `f(i, lanes)` for each pack of T from `first` to `last`. `lanes` is a constant for all but the last.
template <class T, class F>
[[gnu::always_inline]] inline void for_packs(std::int64_t first, std::int64_t last, F f) {
  for (; first + Pack<T>::size <= last; first += Pack<T>::size) f(first, Pack<T>::size);
  if (first < last) f(first, last - first);
}

/// Copies `count` elements, converting them.
template <class From, class To>
void copy_run(const From* from, std::int64_t count, To* to) {
  using Pack = Pack<Computed<From>>;
  for (std::int64_t i = 0; i < count; i += Pack::size)
    Pack::load(from + i, count - i).store(to + i, count - i);
}

}  // namespace tare::HWY_NAMESPACE
