#pragma once

#include <tare/core/op.h>

namespace tare {

/// What can be had from a row of logits once its maximum and the sum of its exponentials are known. The
/// gradient of the loss finds those again, which is no dearer than keeping probabilities, and takes no
/// memory.
struct Softmax : Op {
  enum class Result : std::uint8_t {
    probabilities,      ///< (logits) -> the same shape
    log_probabilities,  ///< (logits) -> the same shape
    loss,               ///< (logits, labels) -> one value a row
    loss_gradient,      ///< (logits, labels, gradient of the loss) -> the shape of the logits
  };

  explicit Softmax(Result result) : result(result) {}

  std::string_view name() const override;
  Traits traits() const override {
    return {.checks = result >= Result::loss ? "label" : "", .may_overwrite_input = true};
  }
  Specs infer(const Specs& inputs) const override;
  Backward gradient(const Tensors& inputs, const Tensors& outputs) const override;

  Result result;
};

}  // namespace tare
