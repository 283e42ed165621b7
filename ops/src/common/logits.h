// A probability near 0 or 1 has lost the digits that its logarithm needs. The result of sigmoid or softmax
// therefore keeps a reference to its logits for as long as its handle lives, and a loss on probabilities is
// computed from those logits.
#pragma once

#include <atomic>

#include "tensor/impl.h"

namespace tare {

inline Tensor with_logits(Tensor probabilities, const Tensor& logits) {
  TensorImpl& impl = TensorImpl::of(probabilities);
  const TensorImpl& source = TensorImpl::of(logits);
  // Logits that themselves refer to logits are not kept, or a loop of sigmoids would keep every step alive.
  if (source.logits == nullptr && source.spec.dtype == impl.spec.dtype)
    impl.logits = std::make_shared<Logits>(logits, source.storage->version, impl.storage->version);
  return probabilities;
}

/// Returns the logits that `function` turned into `probabilities`, in their original shape. The result is
/// undefined if the logits are unknown, or if either tensor has been changed since.
inline Tensor logits_behind(const Tensor& probabilities, std::string_view function) {
  const TensorImpl& impl = TensorImpl::of(probabilities);
  Logits* logits = impl.logits.get();
  if (logits == nullptr || impl.squashed_by != function ||
      impl.storage->version != logits->version_of_probabilities)
    return {};
  const Storage& storage = *TensorImpl::of(logits->tensor).storage;
  if (storage.version != logits->version || storage.is_released() ||
      probabilities.requires_grad() != logits->tensor.requires_grad()) {
    return {};
  }
  return logits->tensor;
}

}  // namespace tare
