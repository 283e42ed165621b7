// Argument checks that the layers share. A layer checks its input before it builds any parameter, so that a
// bad input leaves the layer unchanged.
#pragma once

#include <tare/nn/module.h>

#include "base/fail.h"
#include "tensor/precision.h"

namespace tare::nn {

inline std::int64_t at_least_one(std::string_view layer, std::string_view what, std::int64_t value) {
  if (value < 1) fail<ValueError>("{}: got {} {}, expected at least 1", layer, value, what);
  return value;
}

inline double checked_rate(std::string_view layer, double rate) {
  if (!(rate >= 0 && rate < 1))
    fail<ValueError>("{}: got a dropout rate of {}, expected at least 0 and below 1", layer, rate);
  return rate;
}

inline void require_type(std::string_view layer, const Tensor& x, DType weights) {
  if (x.dtype() != weights && !are_mixed(x.dtype(), weights)) {
    fail<TypeError>("{0}: got an input of {1} {3}, but the weights are {2}; convert the input with to({2})",
                    layer, x.dtype(), weights, x.shape());
  }
}

inline void require_shape(bool fits, std::string_view layer, const Tensor& x, std::string_view expected) {
  if (!fits) fail<ShapeError>("{}: got an input of {}, expected {}", layer, x.shape(), expected);
}

}  // namespace tare::nn
