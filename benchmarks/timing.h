// The method of peers/harness.py: four steps to warm up, then the median of at least seven.
#pragma once

#include <tare/core/error.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "workloads.h"

inline void warm_up(const Step& step) {
  for (int i = 0; i < 4; ++i) step.run();
}

/// Sorted, in milliseconds.
inline std::vector<double> time_steps(const Step& step, std::chrono::seconds window) {
  using Clock = std::chrono::steady_clock;
  constexpr std::size_t least_steps = 7;
  std::vector<double> times;
  for (const auto end = Clock::now() + window; times.size() < least_steps || Clock::now() < end;) {
    const auto start = Clock::now();
    if (!std::isfinite(step.run())) throw tare::ValueError("the result is not finite");
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times;
}
