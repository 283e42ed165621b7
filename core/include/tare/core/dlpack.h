// Sharing a tensor's memory with PyTorch, JAX, NumPy, CuPy or another library, by the DLPack standard.
// Nothing is copied, so each side sees what the other writes. See docs/guide/saving.md.
//
//   Tensor x = from_dlpack(at::toDLPack(torch_tensor));
//   at::Tensor y = at::fromDLPack(to_dlpack(model(x)));
#pragma once

#include <tare/core/tensor.h>

struct DLManagedTensor;  // From <dlpack/dlpack.h>.

namespace tare {

/// The receiver must call the result's `deleter` once. The memory lasts until then, even if the tensor is
/// dropped or released. On a GPU this first waits for Tare's queued work.
[[nodiscard]] TARE_API DLManagedTensor* to_dlpack(const Tensor& x);

/// Takes ownership: the `deleter` is called when the last view of the result goes. After an exception the
/// caller still owns `foreign`. On a GPU this first waits for the work that is queued on any stream. No
/// memory limit counts the result, since Tare did not allocate it.
TARE_API Tensor from_dlpack(DLManagedTensor* foreign);

}  // namespace tare
