// Shares a tensor's memory with PyTorch, JAX, NumPy, CuPy or another library in the same process, through the
// DLPack standard. Nothing is copied and strides are kept, so each side sees what the other writes.
//
//   Tensor x = from_dlpack(at::toDLPack(torch_tensor));
//   at::Tensor y = at::fromDLPack(to_dlpack(model(x)));
#pragma once

#include <tare/core/tensor.h>

struct DLManagedTensor;  // From <dlpack/dlpack.h>.

namespace tare {

/// Exports `x` without copying it, for `at::fromDLPack` or for a Python capsule named "dltensor". The
/// receiver must call the result's `deleter` exactly once. The memory stays valid until then, even if `x` is
/// destroyed or released.
///
/// Gradients do not flow between the libraries, and Tare cannot detect that the other library has overwritten
/// a tensor that a backward pass still needs.
///
/// DLPack's C structure carries no CUDA stream. So on a GPU this call waits for Tare's queued work, and the
/// deleter waits for all streams. If both libraries keep writing to the tensor, call synchronize() between
/// their writes. CUDA forbids these waits while another library is capturing a graph, so do not pass or
/// destroy a shared tensor during a capture.
[[nodiscard]] TARE_API DLManagedTensor* to_dlpack(const Tensor& x);

/// Imports another library's tensor without copying it. Tare takes ownership of `foreign`, and calls its
/// `deleter` when the last view of the result is destroyed. If this function throws, the caller still owns
/// `foreign`. The memory does not count towards any cap or budget, because Tare did not allocate it.
///
/// On a GPU this call first waits for the work queued on all streams. The notes on gradients and streams at
/// to_dlpack() apply here too.
TARE_API Tensor from_dlpack(DLManagedTensor* foreign);

}  // namespace tare
