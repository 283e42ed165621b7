#include "scoring/probabilities.h"

#include <tare/core/autograd.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include <limits>
#include <numeric>

#include "common/logits.h"
#include "index/lookup.h"
#include "tensor/axes.h"

namespace tare::nn {
namespace {

Tensor taken_logits(const Tensor& probabilities, std::string_view function) {
  Tensor logits = known_logits(probabilities, function);
  if (needs_grad(logits)) TensorImpl::of(probabilities).logits->is_in_graph = true;
  return logits;
}

Tensor checked(std::string_view name, const Tensor& probabilities) {
  require_probabilities(name,
                        "a prediction is outside 0 to 1, but from_logits is false; set it to true, or end "
                        "the model with sigmoid or softmax.",
                        probabilities);
  return probabilities.to(probabilities.dtype() == float64 ? float64 : float32);
}

Tensor floored_log(const Tensor& x) { return log(maximum(x, std::numeric_limits<float>::min())); }

}  // namespace

Tensor known_logits(const Tensor& probabilities, std::string_view function) {
  Tensor logits = logits_behind(probabilities, function);
  if (!logits.defined() || logits.shape() == probabilities.shape()) return logits;
  if (function == "softmax" && (probabilities.rank() == 0 || logits.shape()[-1] != probabilities.shape()[-1]))
    return {};
  const AxesIgnored axes_ignored;
  return with_labels(reshape(logits, probabilities.shape()), labels_of(probabilities));
}

Tensor categorical_logits(std::string_view name, const Tensor& probabilities) {
  const Tensor logits = taken_logits(probabilities, "softmax");
  return logits.defined() ? logits : floored_log(checked(name, probabilities)).to(probabilities.dtype());
}

Tensor binary_logits(std::string_view name, const Tensor& probabilities) {
  if (Tensor logits = taken_logits(probabilities, "sigmoid"); logits.defined()) return logits;
  const Tensor p = checked(name, probabilities);
  return (floored_log(p) - floored_log(1 - p)).to(probabilities.dtype());
}

void require_probabilities(std::string_view name, std::string_view sentence, const Tensor& x) {
  if (x.dtype() == boolean) return;
  constexpr double rounding = 0.01;  // Allows for sums and resampling, even in bfloat16.
  const NoGrad no_grad;
  const Tensor outside = logical_or(x < -rounding, x > 1 + rounding);
  std::vector<int> within_sample(std::max(x.rank() - 1, 0));
  std::iota(within_sample.begin(), within_sample.end(), 1);
  const bool is_one_each = x.rank() < 2 || x.shape().slice(1, x.rank()).elements() == 1;
  require_none(name, sentence, is_one_each ? outside : any(outside, within_sample));
}

}  // namespace tare::nn
