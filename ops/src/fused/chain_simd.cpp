#include "fused/chain.h"

#include "base/portable.h"
#include "common/checks.h"
#include "simd/math.h"

// functions.h must come after the SIMD operations that it uses.
#include "elementwise/functions.h"

namespace tare::HWY_NAMESPACE {
namespace {

template <class Half>
struct Rounding {
  static constexpr int arity = 1;
  template <class T>
  static Pack<T> apply(Pack<T> x) {
    if constexpr (std::is_same_v<T, float>) x = x.template rounded<Half>();
    return x;
  }
};
using ToBFloat16 = Rounding<BFloat16>;
using ToFloat16 = Rounding<Float16>;
using namespace fn;

// clang-format off
#define TARE_LINKS(X) \
  X(Add, 0) X(Add, 1) X(Subtract, 0) X(Subtract, 1) X(Multiply, 0) X(Multiply, 1) X(Divide, 0) X(Divide, 1) \
  X(Maximum, 0) X(Minimum, 0) X(Negative, 0) X(Square, 0) X(Abs, 0) \
  X(Relu, 0) X(ReluGradient, 0) X(ReluGradient, 1) X(Relu6, 0) X(Relu6Gradient, 0) X(Relu6Gradient, 1) \
  X(ToBFloat16, 0) X(ToFloat16, 0)

#define TARE_ENUMERATOR(F, position) F##position,
enum LinkKind : std::uint8_t { TARE_LINKS(TARE_ENUMERATOR) };
#undef TARE_ENUMERATOR
// clang-format on

/// Applies `link` and any links of the same kind that directly follow it. Returns the next link.
template <class F, int position, class T, int packs>
const Link* follow(Pack<T> (&values)[packs], const Link* link, const Link* end, void* const* slots,
                   std::int64_t first) {
  using Pack = HWY_NAMESPACE::Pack<T>;
  for (const int kind = link->kind; link != end && link->kind == kind; ++link) {
    const T* other = F::arity == 1 ? nullptr : static_cast<const T*>(slots[link->other]) + first;
    asm("" : "+r"(other));  // Stops GCC from using a register for the offset of each pack.
#pragma GCC unroll 16
    for (int i = 0; i < packs; ++i) {
      if constexpr (F::arity == 1) {
        values[i] = F::apply(values[i]);
      } else {
        const Pack operand = Pack::load(other + i * Pack::size);
        values[i] = position == 0 ? F::apply(values[i], operand) : F::apply(operand, values[i]);
      }
    }
  }
  return link;
}

/// Processes as many whole blocks as fit from `first` on, and returns the position where it stopped.
template <class T, int packs>
[[gnu::flatten]] std::int64_t run_blocks(const T* start, std::span<const Link> links, void* const* slots,
                                         T* result, std::int64_t first, std::int64_t count, NextTile& ahead) {
  using Pack = HWY_NAMESPACE::Pack<T>;
  for (; first + packs * Pack::size <= count; first += packs * Pack::size) {
    Pack values[packs];
#pragma GCC unroll 16
    for (int i = 0; i < packs; ++i) values[i] = Pack::load(start + first + i * Pack::size);
    for (const Link *link = links.data(), *end = link + links.size(); link != end;) {
      if (packs > 1) ahead.fetch_piece();
#define TARE_CASE(F, position) \
  case F##position: link = follow<F, position>(values, link, end, slots, first); break;
      switch (link->kind) {
        TARE_LINKS(TARE_CASE)
        default: __builtin_unreachable();
      }
#undef TARE_CASE
    }
#pragma GCC unroll 16
    for (int i = 0; i < packs; ++i) values[i].store(result + first + i * Pack::size);
  }
  return first;
}

}  // namespace

std::optional<int> link_kind(std::string_view function, DType compute, int position) {
#define TARE_MATCH(F, at) \
  if (is_floating(compute) && function == #F && position == (at)) return F##at;
  TARE_LINKS(TARE_MATCH)
#undef TARE_MATCH
  return std::nullopt;
}

void run_chain(DType compute, const void* start, std::span<const Link> links, void* const* slots,
               void* result, std::int64_t count, NextTile& ahead) {
  with_real_type(compute, [&]<class T>(T) {
    // A block fills half of the registers, which hides the latency of an addition and spreads the cost of the
    // switch.
    const std::int64_t done = run_blocks<T, HWY_MAX_BYTES / 4>(static_cast<const T*>(start), links, slots,
                                                               static_cast<T*>(result), 0, count, ahead);
    run_blocks<T, 1>(static_cast<const T*>(start), links, slots, static_cast<T*>(result), done, count, ahead);
  });
}

}  // namespace tare::HWY_NAMESPACE

namespace tare {
TARE_SIMD_FUNCTION(std::optional<int>, link_kind, (std::string_view function, DType compute, int position),
                   (function, compute, position))
TARE_SIMD_FUNCTION(void, run_chain,
                   (DType compute, const void* start, std::span<const Link> links, void* const* slots,
                    void* result, std::int64_t count, NextTile& ahead),
                   (compute, start, links, slots, result, count, ahead))
}  // namespace tare
