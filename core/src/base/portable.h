#pragma once

// Marks a function that is compiled for both CPU and CUDA kernels.
#ifdef __CUDACC__
#define TARE_PORTABLE __host__ __device__ __forceinline__
#else
#define TARE_PORTABLE [[gnu::always_inline]] inline
#endif
