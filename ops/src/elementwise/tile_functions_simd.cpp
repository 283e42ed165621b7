// Compiles each function of functions.h into a loop over a tile, and looks those loops up by name.
#include <unordered_map>

#include "common/checks.h"
#include "simd/special.h"

// functions.h must come after the SIMD operations that it uses.
#include "elementwise/functions.h"
#include "elementwise/tiles.h"

namespace tare::HWY_NAMESPACE {
namespace {

template <class F, class T>
[[gnu::flatten]] void apply_to_tile(const void* const* operands, void* result, std::int64_t count) {
  using Pack = HWY_NAMESPACE::Pack<T>;
  const auto* a = static_cast<const T*>(operands[0]);
  const auto* b = static_cast<const T*>(operands[std::min(1, F::arity - 1)]);
  const auto* c = static_cast<const T*>(operands[F::arity - 1]);
  auto* y = static_cast<T*>(result);
  for (std::int64_t i = 0; i < count; i += Pack::size) {
    if constexpr (F::arity == 1) {
      F::apply(Pack::load(a + i)).store(y + i);
    } else if constexpr (F::arity == 2) {
      F::apply(Pack::load(a + i), Pack::load(b + i)).store(y + i);
    } else {
      F::apply(Pack::load(a + i), Pack::load(b + i), Pack::load(c + i)).store(y + i);
    }
  }
}

struct Versions {
  int arity;
  decltype(TileFunction::apply) of_float, of_double, of_integer;
};

}  // namespace

TileFunction tile_function(std::string_view name, DType compute) {
#define REAL(F) {#F, {fn::F::arity, apply_to_tile<fn::F, float>, apply_to_tile<fn::F, double>, nullptr}},
#define NUMBER(F)                                                            \
  {#F,                                                                       \
   {fn::F::arity, apply_to_tile<fn::F, float>, apply_to_tile<fn::F, double>, \
    apply_to_tile<fn::F, std::int64_t>}},
  static const auto* table = new std::unordered_map<std::string_view, Versions>{
      TARE_REAL_FUNCTIONS(REAL) TARE_NUMBER_FUNCTIONS(NUMBER)};
#undef REAL
#undef NUMBER
  const Versions& versions = table->at(name);
  const auto apply = compute == float32   ? versions.of_float
                     : compute == float64 ? versions.of_double
                                          : versions.of_integer;
  if (apply == nullptr) require_floating(name, compute);
  return {versions.arity, apply};
}

}  // namespace tare::HWY_NAMESPACE

namespace tare {
TARE_SIMD_FUNCTION(TileFunction, tile_function, (std::string_view name, DType compute), (name, compute))
}  // namespace tare
