// Checks and helpers that the built-in losses and metrics share.
#pragma once

#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include "common/checks.h"
#include "tensor/impl.h"

namespace tare::nn {

inline void require_same_shape(std::string_view loss, const Tensor& prediction, const Tensor& target) {
  if (prediction.shape() != target.shape()) {
    fail<ShapeError>(
        "{}: got predictions of {} and targets of {}, expected the same shape; reshape the targets", loss,
        prediction.shape(), target.shape());
  }
}

inline void require_targets_type(std::string_view loss, const Tensor& prediction, const Tensor& target) {
  require_floating(loss, prediction.dtype());
  if (is_floating(target.dtype()) && target.dtype() != prediction.dtype()) {
    fail<TypeError>(
        "{0}: got targets of {1} {3}, but the predictions are {2}; convert the targets with to({2})", loss,
        target.dtype(), prediction.dtype(), target.shape());
  }
}

/// Returns a loss function that applies `each` to every element and averages over the last axis.
template <class Each>
auto elementwise(std::string_view name, const Each& each) {
  return [=](const Tensor& prediction, const Tensor& target) {
    require_same_shape(name, prediction, target);
    require_targets_type(name, prediction, target);
    Tensor losses = each(prediction, target.to(prediction.dtype()));
    if (losses.rank() < (losses.lengths().defined() ? 3 : 2)) return losses;
    return losses.shape()[-1] == 1 ? squeeze(losses, -1) : mean(losses, -1);
  };
}

/// Returns `prediction`. Throws a ValueError if it is known to hold probabilities rather than logits.
inline Tensor unsquashed(std::string_view loss, const Tensor& prediction) {
  if (const std::string_view squashed_by = TensorImpl::of(prediction).squashed_by; !squashed_by.empty()) {
    fail<ValueError>(
        "{0}: got the output of {1}, expected logits; remove the {1} from the model's last layer, or set "
        "from_logits to false",
        loss, squashed_by);
  }
  return prediction;
}

}  // namespace tare::nn
