// The library is compiled with hidden symbols, and exports only the declarations that these macros mark.
//
//   TARE_API Tensor relu(const Tensor& x);
#pragma once

/// For what users call.
#define TARE_API [[gnu::visibility("default")]]

/// For the private parts that the CUDA and MPI back ends need, which are libraries of their own.
#define TARE_BACK_END_API TARE_API
