#pragma once

#include "support/log.h"
#include "support/process.h"
#include "support/replicas.h"

namespace tare::test {

inline Bytes scaled(Bytes bytes, double factor) {
  return Bytes(static_cast<std::size_t>(static_cast<double>(bytes.count()) * factor));
}

/// The error that `action` must throw.
inline OutOfMemory shortage_in(const std::function<void()>& action) {
  try {
    action();
  } catch (const OutOfMemory& error) {
    return error;
  }
  throw std::logic_error("it did not run out of memory");
}

inline nn::Dense wide_dense(std::int64_t units, const nn::Activation& activation = nn::tanh) {
  return nn::Dense(units, {.activation = activation, .dtype = float64});
}

inline nn::Conv2D wide_conv(std::int64_t filters) {
  return {filters, 3, {.padding = 1, .activation = nn::relu, .dtype = float64}};
}

}  // namespace tare::test
