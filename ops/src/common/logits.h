// A probability near 0 or 1 has lost the digits that its logarithm needs. So the result of sigmoid or softmax
// remembers its logits for as long as its handle lives, and a loss on probabilities starts from those.
#pragma once

#include <atomic>

#include "tensor/impl.h"

namespace tare {

inline Tensor with_logits(Tensor probabilities, const Tensor& logits) {
  TensorImpl& impl = TensorImpl::of(probabilities);
  const TensorImpl& source = TensorImpl::of(logits);
  // A loop of sigmoids must not keep all its steps.
  if (source.logits == nullptr && source.spec.dtype == impl.spec.dtype)
    impl.logits = std::make_shared<Logits>(logits, source.storage->version, impl.storage->version);
  return probabilities;
}

/// The logits that `function` turned into `probabilities`, in their original shape. It is undefined if they
/// are not known, or if either tensor has been changed since.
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
