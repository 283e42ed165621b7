// Predictions that are probabilities rather than logits.
#pragma once

#include <tare/core/tensor.h>

namespace tare::nn {

/// What `function`, "sigmoid" or "softmax", has made `probabilities` of, in their shape. Undefined if
/// unknown.
Tensor known_logits(const Tensor& probabilities, std::string_view function);

/// Logits for probabilities of [..., classes], and for those of one class each. They are exact where they are
/// known; otherwise a probability of 0 counts as the least that its type holds. `name` is for errors.
Tensor categorical_logits(std::string_view name, const Tensor& probabilities);
Tensor binary_logits(std::string_view name, const Tensor& probabilities);

/// An IndexError, as from any kernel, with the literal `sentence` if an element is outside 0 to 1.
void require_probabilities(std::string_view name, std::string_view sentence, const Tensor& x);

}  // namespace tare::nn
