// Softmax and cross-entropy. These functions take logits, and do not overflow however large the logits are.
//
//   Tensor loss = mean(cross_entropy(logits, labels));
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// Turns logits into probabilities that sum to 1 along `axis`. Along the time axis of a padded batch, the
/// padding is ignored and gets a probability of 0.
TARE_API Tensor softmax(const Tensor& x, int axis = -1);
/// Returns the logarithm of softmax(), computed more accurately than by calling log(). Along the time axis of
/// a padded batch, the padding is ignored and its results are 0.
TARE_API Tensor log_softmax(const Tensor& x, int axis = -1);

/// Returns the cross-entropy loss for each label, without averaging. `logits` is [..., classes], and `labels`
/// holds integer classes in the same shape without the last axis.
///
/// Passing the output of softmax() or sigmoid() throws a ValueError, because a model that applies softmax
/// twice trains badly with no other sign of a mistake.
TARE_API Tensor cross_entropy(const Tensor& logits, const Tensor& labels);
/// Returns the binary cross-entropy loss for each logit, without averaging. `targets` has the shape of
/// `logits`, and holds probabilities, or 0 and 1 in any type. Passing the output of sigmoid() or softmax() as
/// `logits` throws a ValueError.
TARE_API Tensor binary_cross_entropy(const Tensor& logits, const Tensor& targets);

}  // namespace tare
