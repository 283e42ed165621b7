// The library is compiled with hidden symbols, and exports only the declarations that these macros mark.
//
//   TARE_API Tensor relu(const Tensor& x);
#pragma once

/// Exports a declaration of the public interface.
#define TARE_API [[gnu::visibility("default")]]

/// Exports a private declaration that the CUDA or MPI back end needs, since those are separate libraries.
#define TARE_BACK_END_API TARE_API
