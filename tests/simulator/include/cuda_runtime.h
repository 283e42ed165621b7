// Takes the place of NVIDIA's header when kernels are compiled as C++ for the simulated device.
#pragma once

#include <cuda_runtime_api.h>
#include <math.h>  // NOLINT(modernize-deprecated-headers): device code finds these outside std.
#include <vector_functions.h>

#include <tuple>
#include <type_traits>

#include "simulator/kernels/builtins.h"
#include "simulator/kernels/launch.h"

inline float rsqrt(float x) { return 1 / sqrt(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }

template <class... Parameters, class... Given>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* configuration, void (*kernel)(Parameters...),
                               Given&&... given) {
  static_assert((std::is_trivially_copyable_v<Parameters> && ...),
                "a kernel's arguments are copied as bytes");
  const std::tuple<Parameters...> frozen(std::forward<Given>(given)...);
  tare::simulator::Arguments arguments;
  [[maybe_unused]] const auto note = [&]<class T>(const T& value) {
    arguments.bytes += sizeof(T);  // NOLINT(bugprone-sizeof-expression)
    if constexpr (std::is_pointer_v<T>) arguments.pointers.push_back(value);
  };
  std::apply([&](const auto&... values) { (note(values), ...); }, frozen);
  return tare::simulator::launch(__func__, *configuration, arguments, [=] { std::apply(kernel, frozen); });
}
