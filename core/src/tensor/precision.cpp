#include "tensor/precision.h"

#include <array>
#include <utility>

#include "tensor/impl.h"

namespace tare {
namespace {

DType narrow_type() {
  if (this_thread.precision == PrecisionPolicy::mixed_bfloat16) return bfloat16;
  return this_thread.precision == PrecisionPolicy::mixed_float16 ? float16 : float32;
}

}  // namespace

std::string to_string(PrecisionPolicy precision) {
  constexpr std::array names = {"full", "automatic", "tf32", "mixed_bfloat16", "mixed_float16"};
  return names.at(static_cast<std::size_t>(precision));
}

bool are_mixed(DType a, DType b) {
  return a != b && (a == float32 ? b == narrow_type() : b == float32 && a == narrow_type());
}

Tensor lowered(const Tensor& x) { return x.defined() && x.dtype() == float32 ? x.to(narrow_type()) : x; }

Tensor raised(const Tensor& x) {
  if (!x.defined() || !are_mixed(x.dtype(), float32)) return x;
  return x.to(float32);
}

}  // namespace tare
