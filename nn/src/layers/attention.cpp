#include <tare/nn/attention.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/matmul.h>
#include <tare/ops/reduce.h>
#include <tare/ops/softmax.h>
#include <tare/ops/view.h>

#include <cmath>

#include "layers/checks.h"
#include "sequence/padding.h"

namespace tare::nn {
namespace {

Tensor allowed_pairs(const Tensor& query, const Tensor& key, const Tensor& value,
                     const AttendOptions& options) {
  const Shape pairs{query.shape()[0], query.shape()[1], key.shape()[1]};
  Tensor allowed = options.mask;
  if (allowed.defined()) {
    const auto fits = [](std::int64_t given, std::int64_t wanted) { return given == wanted || given == 1; };
    if (allowed.dtype() != boolean || !std::ranges::equal(allowed.shape(), pairs, fits)) {
      fail<ShapeError>("attention: got a mask of {} {}, expected bool {}, or 1 for any of those extents",
                       allowed.dtype(), allowed.shape(), pairs);
    }
  }
  const auto restrict_to = [&](const Tensor& more) {
    allowed = allowed.defined() ? logical_and(allowed, more) : more;
  };
  if (key.lengths().defined()) restrict_to(expand_dims(sequence_mask(key), 1));
  if (value.lengths().defined() && !value.lengths().is(key.lengths()))
    restrict_to(expand_dims(sequence_mask(value), 1));
  if (options.use_causal_mask) {
    const auto positions = [&](int axis) { return arange(pairs[axis], {int64, query.device()}); };
    restrict_to(reshape(positions(1), {1, pairs[1], 1}) >= positions(2));
  }
  return allowed;
}

/// A row with nothing allowed would be 0 / 0 in a softmax, so it goes through as zeros and is cleared
/// afterwards.
Tensor masked_softmax(const Tensor& scores, const Tensor& allowed) {
  if (!allowed.defined()) return softmax(scores);
  const Tensor filler = where(any(allowed, -1, {.keepdims = true}), -HUGE_VAL, 0).to(scores.dtype());
  return where(allowed, softmax(where(allowed, scores, filler)), 0);
}

Attended mix(const Tensor& scores, const Tensor& value, const Tensor& allowed, const Dropout& dropout) {
  const Tensor weights = masked_softmax(scores, allowed);
  return {matmul(dropout.forward(weights), value), weights};
}

void require_same_features(std::string_view layer, const Tensor& query, const Tensor& key) {
  if (query.shape()[2] != key.shape()[2]) {
    fail<ShapeError>(
        "{}: got queries of {} and keys of {}, expected as many features in both; project one with a Dense",
        layer, query.shape(), key.shape());
  }
}

Dense projection(std::int64_t heads, std::int64_t size, const MultiHeadAttentionOptions& options) {
  return Dense(at_least_one("MultiHeadAttention", "heads", heads) *
                   at_least_one("MultiHeadAttention", "features for each head", size),
               {.use_bias = options.use_bias,
                .kernel_initializer = options.kernel_initializer,
                .dtype = options.dtype});
}

}  // namespace

Tensor AttentionLayer::operator()(const Tensor& query, const Tensor& value,
                                  const AttendOptions& options) const {
  return attend(query, value, options).output;
}

Attended AttentionLayer::attend(const Tensor& query, const Tensor& value,
                                const AttendOptions& options) const {
  Attended result;
  in_own_name([&] { return (result = checked_compute(query, value, options)).output; });
  return result;
}

Tensor AttentionLayer::forward(const Tensor& x) const { return checked_compute(x, x, {}).output; }

Attended AttentionLayer::checked_compute(const Tensor& query, const Tensor& value,
                                         const AttendOptions& options) const {
  const Tensor key = options.key.defined() ? options.key : value;
  if (query.rank() != 3 || key.rank() != 3 || value.rank() != 3 || query.shape()[0] != key.shape()[0] ||
      key.shape().slice(0, 2) != value.shape().slice(0, 2)) {
    fail<ShapeError>(
        "attention: got queries of {}, keys of {} and values of {}, expected [batch, targets, features] and "
        "twice [batch, sources, features]",
        query.shape(), key.shape(), value.shape());
  }
  for (const Tensor& operand : {query, key, value}) require_batch_first("attention", operand);
  const PaddingIgnored padding_ignored;
  const Tensor filled_key = fill_padding(key);
  Attended result = compute(fill_padding(query), filled_key, key.is(value) ? filled_key : fill_padding(value),
                            allowed_pairs(query, key, value, options));
  attach_lengths(result.output, query.lengths());
  for (const auto& [x, axis] : {std::pair(query, result.weights.rank() - 2),
                                {key.lengths().defined() ? key : value, result.weights.rank() - 1}}) {
    if (x.lengths().defined()) with_padding(result.weights, axis, labels_of(x).padded[0], x.lengths());
  }
  return result;
}

Attention::Attention(const AttentionOptions& options) : dropout_(options.dropout) {
  if (options.use_scale)
    scale_ = add_parameter("scale", constant(1), {.dtype = options.dtype, .shape = Shape()});
}

Attended Attention::compute(const Tensor& query, const Tensor& key, const Tensor& value,
                            const Tensor& allowed) const {
  require_same_features("Attention", query, key);
  const Tensor scores = matmul(query, swapaxes(key, 1, 2));
  return mix(scale_ ? scores * scale_->value() : scores, value, allowed, dropout_);
}

AdditiveAttention::AdditiveAttention(const AdditiveAttentionOptions& options) : dropout_(options.dropout) {
  if (options.use_scale)
    scale_ = add_parameter("scale", glorot_uniform, {.dtype = options.dtype, .shape = Shape{-1}});
}

Attended AdditiveAttention::compute(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const Tensor& allowed) const {
  require_same_features("AdditiveAttention", query, key);
  const Tensor joined = tare::tanh(expand_dims(query, 2) + expand_dims(key, 1));
  return mix(scale_ ? matmul(joined, (*scale_)({key.shape()[2]})) : sum(joined, -1), value, allowed,
             dropout_);
}

MultiHeadAttention::MultiHeadAttention(std::int64_t num_heads, std::int64_t key_dim,
                                       const MultiHeadAttentionOptions& options)
    : heads_(num_heads),
      output_dim_(options.output_dim),
      dropout_(options.dropout),
      query_(add("query", projection(num_heads, key_dim, options))),
      key_(add("key", projection(num_heads, key_dim, options))),
      value_(add("value", projection(num_heads, options.value_dim.value_or(key_dim), options))),
      weight_(add_parameter(
          "output_weight", options.kernel_initializer,
          {.dtype = options.dtype,
           .shape = Shape{output_dim_.value_or(-1), num_heads * options.value_dim.value_or(key_dim)}})) {
  describe(text("{} heads, dropout {}", num_heads, options.dropout));
  at_least_one("MultiHeadAttention", "as output_dim", output_dim_.value_or(1));
  if (options.use_bias)
    bias_ = add_parameter("output_bias", constant(0),
                          {.dtype = options.dtype, .shape = Shape{output_dim_.value_or(-1)}});
}

Attended MultiHeadAttention::compute(const Tensor& query, const Tensor& key, const Tensor& value,
                                     const Tensor& allowed) const {
  const auto by_head = [&](const Tensor& x) {
    return swapaxes(reshape(x, {x.shape()[0], x.shape()[1], heads_, x.shape()[2] / heads_}), 1, 2);
  };
  const Tensor keys = by_head(key_(key));
  const Tensor scores = matmul(by_head(query_(query)) / std::sqrt(keys.shape()[3]), swapaxes(keys, 2, 3));
  const Attended heads =
      mix(scores, by_head(value_(value)), allowed.defined() ? expand_dims(allowed, 1) : allowed, dropout_);

  const Tensor joined = flatten(swapaxes(heads.output, 1, 2), 2);
  const std::int64_t features = output_dim_.value_or(query.shape()[2]);
  const Tensor y = matmul(joined, transpose(lowered(weight_({features, joined.shape()[2]}))));
  return {bias_ ? y + lowered((*bias_)({features})) : y, heads.weights};
}

}  // namespace tare::nn
