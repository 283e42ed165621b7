#pragma once

#include <cmath>

#include "common/checks.h"
#include "runtime/portable.h"

namespace tare {

/// Evenly spaced numbers. Each is computed from its position, so no error builds up.
struct Progression {
  bool is_whole;
  std::uint64_t whole_start, whole_step;  // Unsigned, as the product may wrap where the sum does not.
  double start, step;

  template <class T>
  TARE_PORTABLE T at(std::int64_t i) const {
    if (is_whole) return static_cast<T>(static_cast<std::int64_t>(whole_start + whole_step * i));
    return static_cast<T>(std::fma(static_cast<double>(i), step, start));  // The same on every device.
  }
};

/// () -> values
struct Arange : Op {
  Arange(const Progression& values, std::int64_t count, DType dtype)
      : values(values), count(count), dtype(dtype) {}

  std::string_view name() const override { return "arange"; }
  std::string settings() const override {
    if (!values.is_whole) return text("from {} by {}", values.start, values.step);
    return text("from {} by {}", values.whole_start, values.whole_step);
  }
  Specs infer(const Specs& /*inputs*/) const override { return {TensorSpec::dense({count}, dtype)}; }

  Progression values;
  std::int64_t count;
  DType dtype;
};

}  // namespace tare
