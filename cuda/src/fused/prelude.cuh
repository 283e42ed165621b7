// The start of every generated kernel. NVRTC has no standard library, so this file includes nothing. The
// build concatenates it with this folder's other .cuh files, convert.h and functions.h into one string.
#pragma once

#define TARE_PORTABLE __device__

namespace tare::fn {

template <class T>
__device__ T choose(bool condition, T a, T b) {
  return condition ? a : b;
}

}  // namespace tare::fn
