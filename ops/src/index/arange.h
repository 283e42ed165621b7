// The op behind arange().
#pragma once

#include <cmath>

#include "base/portable.h"
#include "common/checks.h"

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
  void attributes(Attributes& list) const override {
    if (values.is_whole) list.add("start", values.whole_start).add("step", values.whole_step);
    if (!values.is_whole) list.add("real start", values.start).add("real step", values.step);
  }
  Specs infer(const Specs& /*inputs*/) const override { return {TensorSpec::dense({count}, dtype)}; }

  Progression values;
  std::int64_t count;
  DType dtype;
};

}  // namespace tare
