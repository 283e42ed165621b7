#pragma once

#include "support/expect.h"

namespace tare::test {

/// Every parameter, then every buffer.
inline Values all_weights(const nn::Module& model) {
  Values all;
  for (const auto& list : {model.parameters(), model.buffers()}) {
    for (const nn::NamedParameter& named : list)
      std::ranges::copy(values(named.parameter.value()), std::back_inserter(all));
  }
  return all;
}

/// What a few dozen float64 operations on numbers near 1 may differ by, when they are done in another order.
inline constexpr double rounding = 1024 * 0x1p-52;

inline Tensor host_normal(const Shape& shape, DType dtype = float64) {
  return random_normal(shape, {dtype, Device::cpu()});
}

inline Tensor host_labels(const Shape& shape, std::int64_t classes) {
  return (random_uniform(shape, {.device = Device::cpu()}) * classes).to(int64);
}

}  // namespace tare::test
