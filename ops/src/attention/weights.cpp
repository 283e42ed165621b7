#include "attention/weights.h"

#include <tare/ops/assemble.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/matmul.h>
#include <tare/ops/random.h>
#include <tare/ops/reduce.h>
#include <tare/ops/softmax.h>
#include <tare/ops/view.h>

#include <cmath>

#include "sequence/padding.h"

namespace tare {

Tensor attention_weights(const Tensor& scores, const Tensor& key_lengths, const Tensor& value_lengths,
                         const DotProductAttentionOptions& options) {
  const DotProductAttentionOptions checked = checked_options(options, scores.shape(), scores.dtype());
  const PaddingIgnored padding_ignored;
  Tensor allowed = checked.mask;
  const auto restrict_to = [&](const Tensor& more) {
    allowed = allowed.defined() ? logical_and(allowed, more) : more;
  };
  const auto restrict_to_real = [&](const Tensor& lengths) {
    const Tensor sequences = attach_lengths(swapaxes(scores.detach(), 1, 3), lengths);
    restrict_to(expand_dims(expand_dims(sequence_mask(sequences), 1), 1));
  };
  if (key_lengths.defined()) restrict_to_real(key_lengths);
  if (value_lengths.defined() && !value_lengths.is(key_lengths)) restrict_to_real(value_lengths);
  if (checked.is_causal) {
    const auto positions = [&](int axis) { return arange(scores.shape()[axis], {int64, scores.device()}); };
    restrict_to(expand_dims(positions(2), 1) >= positions(3));
  }
  if (checked.bias.defined()) restrict_to(checked.bias != -HUGE_VAL);
  if (!allowed.defined()) return softmax(scores);
  // The softmax of a fully masked row would be 0 / 0, so its scores are set to 0 and its weights are cleared
  // afterwards.
  const Tensor filler = where(any(allowed, -1, {.keepdims = true}), -HUGE_VAL, 0).to(scores.dtype());
  const Tensor biased = checked.bias.defined() ? scores + checked.bias : scores;
  return where(allowed, softmax(where(allowed, biased, filler)), 0);
}

WeightedAttention weighted_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                     const DotProductAttentionOptions& options,
                                     const std::function<Tensor(const Tensor&)>& drop) {
  const PaddingIgnored padding_ignored;
  const auto by_head = [group = query.shape()[2] / key.shape()[2]](const Tensor& x) {
    return swapaxes(group > 1 ? repeat(x, group, 2) : x, 1, 2);
  };
  const double scale = options.scale.value_or(1 / std::sqrt(query.shape()[3]));
  const Tensor scores = matmul(swapaxes(query, 1, 2) * scale, swapaxes(by_head(key), 2, 3));
  const Tensor weights = attention_weights(scores, key.lengths(), value.lengths(), options);
  return {swapaxes(matmul(drop ? drop(weights) : dropout(weights, options.dropout), by_head(value)), 1, 2),
          weights};
}

}  // namespace tare
