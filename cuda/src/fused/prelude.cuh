// The start of every generated kernel. NVRTC has no standard library, so this includes nothing; the build
// joins it with the other headers of this folder, convert.h and functions.h into one string.
#pragma once

#define TARE_PORTABLE __device__

namespace tare::fn {

template <class T>
__device__ T choose(bool condition, T a, T b) {
  return condition ? a : b;
}

}  // namespace tare::fn
