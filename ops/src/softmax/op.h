#pragma once

#include "dispatch/divisible.h"

#include "base/fail.h"

namespace tare {

/// Softmax, log_softmax, cross-entropy and their gradients, along the last axis. The gradient of the loss
/// recomputes each row's maximum and sum of exponentials. That takes no longer than saving the probabilities
/// would, and needs no memory.
struct TARE_BACK_END_API Softmax : Op, Divisible {
  enum class Result : std::uint8_t {
    probabilities,               ///< (logits) -> the same shape
    log_probabilities,           ///< (logits) -> the same shape
    probabilities_gradient,      ///< (gradient of the result, result) -> the same shape
    log_probabilities_gradient,  ///< (gradient of the result, result) -> the same shape
    loss,                        ///< (logits, labels) -> one value a row
    loss_gradient,               ///< (logits, labels, gradient of the loss) -> the shape of the logits
    /// The inputs of `loss_gradient` -> (its result, the loss). Only a compiler pass creates this.
    loss_and_gradient,
  };

  explicit Softmax(Result result, double smoothing = 0) : result(result), smoothing(smoothing) {}
  static bool is_gradient(Result result) {
    return result == Result::probabilities_gradient || result == Result::log_probabilities_gradient;
  }

  std::string_view name() const override;
  void attributes(Attributes& list) const override { list.add("smoothing", smoothing); }
  Traits traits() const override {
    return {.checks = result >= Result::loss ? "label" : "",
            .may_overwrite_input = true,
            .fixed_gradient = true,
            .twice_differentiable = true};
  }
  AxisMap axes(const Signature& signature, int /*input*/) const override {
    return AxisMap::kept(signature.inputs[0].shape.rank() - 1);
  }
  std::vector<int> row_axes(const Signature& signature, std::int64_t rows) const override {
    const Shape& logits = signature.inputs[0].shape;
    return first_axes(signature, logits.slice(0, logits.rank() - 1).elements(), rows);
  }
  Specs infer(const Specs& inputs) const override;
  Backward gradient(const Tensors& inputs, const Tensors& outputs) const override;

  Result result;
  double smoothing;  ///< The fraction of a label's probability that is spread evenly over all classes.
};

Tensor smoothed_cross_entropy(const Tensor& logits, const Tensor& labels, double smoothing);

}  // namespace tare
