// From logits to probabilities and losses, without overflow however large the logits are.
//
//   Tensor loss = mean(cross_entropy(logits, labels));
#pragma once

#include <tare/core/tensor.h>

namespace tare {

TARE_API Tensor softmax(const Tensor& x, int axis = -1);
TARE_API Tensor log_softmax(const Tensor& x, int axis = -1);

/// One loss for each label. `logits` are [..., classes] and `labels` are integers of shape [...].
/// The output of softmax or sigmoid is refused, since squashing twice trains badly and in silence.
TARE_API Tensor cross_entropy(const Tensor& logits, const Tensor& labels);
/// One loss for each logit. `targets` have the same shape, and are probabilities, or 0 and 1 of any type.
TARE_API Tensor binary_cross_entropy(const Tensor& logits, const Tensor& targets);

}  // namespace tare
