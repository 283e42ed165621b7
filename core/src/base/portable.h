#pragma once

// Marks a function whose one text serves both the CPU and CUDA kernels.
#ifdef __CUDACC__
#define TARE_PORTABLE __host__ __device__ __forceinline__
#else
#define TARE_PORTABLE [[gnu::always_inline]] inline
#endif
