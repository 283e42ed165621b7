// Predictions that are probabilities rather than logits.
#pragma once

#include <tare/core/tensor.h>

namespace tare::nn {

/// Returns the logits from which `function` ("sigmoid" or "softmax") computed `probabilities`, in the same
/// shape. The result is undefined if they are unknown.
Tensor known_logits(const Tensor& probabilities, std::string_view function);

/// These two return the logits for class probabilities of [..., classes], and for binary probabilities. The
/// result is exact if the original logits are known. Otherwise a probability of 0 counts as the smallest
/// normal float. `name` is for error messages.
Tensor categorical_logits(std::string_view name, const Tensor& probabilities);
Tensor binary_logits(std::string_view name, const Tensor& probabilities);

/// Reports an IndexError from a kernel if an element of `x` is outside 0 to 1. The message is `sentence`,
/// which must be a string literal.
void require_probabilities(std::string_view name, std::string_view sentence, const Tensor& x);

}  // namespace tare::nn
