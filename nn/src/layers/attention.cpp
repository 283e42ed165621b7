// The attention layers.
#include <tare/nn/attention.h>
#include <tare/ops/math.h>
#include <tare/ops/matmul.h>
#include <tare/ops/random.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include "attention/weights.h"
#include "layers/checks.h"
#include "matmul/affine.h"
#include "model/omissions.h"
#include "sequence/padding.h"

namespace tare::nn {

struct AttentionLayer::Call {
  /// Computes attention. The operands are [batch, time, heads, features], derived from `query`, `key` and
  /// `value`.
  Attended attend(const Tensor& queries, const Tensor& keys, const Tensor& values,
                  std::optional<double> scale) const {
    DotProductAttentionOptions scaled = options;
    scaled.scale = scale;
    const Tensor q = attach_lengths(queries, query_lengths), k = attach_lengths(keys, key_lengths),
                 v = attach_lengths(values, value_lengths);
    if (!wants_weights) return {dot_product_attention(q, k, v, scaled), {}};
    const auto [output, weights] = weighted_attention(q, k, v, scaled);
    return {output, weights};
  }

  Tensor query, key, value;  ///< Their padding is filled with zeros.
  Tensor query_lengths, key_lengths, value_lengths;
  DotProductAttentionOptions options;
  bool wants_weights;
};

namespace {

Tensor mask_for_heads(const Tensor& mask, const Shape& pairs) {
  if (!mask.defined()) return mask;
  const auto fits = [](std::int64_t given, std::int64_t wanted) { return given == wanted || given == 1; };
  if (mask.dtype() != boolean || !std::ranges::equal(mask.shape(), pairs, fits)) {
    fail<ShapeError>("attention: got a mask of {} {}, expected bool {}, or 1 for any of those extents",
                     mask.dtype(), mask.shape(), pairs);
  }
  return expand_dims(mask, 1);
}

Attended of_one_head(const Attended& heads) {
  return {squeeze(heads.output, 2), heads.weights.defined() ? squeeze(heads.weights, 1) : Tensor()};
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

AttentionLayer::AttentionLayer(std::string_view name, double dropout)
    : dropout_(checked_rate(name, dropout)) {}

Tensor AttentionLayer::operator()(const Tensor& query, const Tensor& value,
                                  const AttendOptions& options) const {
  Tensor output;
  in_own_name([&] { return output = checked_compute(query, value, options, false).output; });
  return output;
}

Attended AttentionLayer::attend(const Tensor& query, const Tensor& value,
                                const AttendOptions& options) const {
  Attended result;
  in_own_name([&] { return (result = checked_compute(query, value, options, true)).output; });
  return result;
}

Tensor AttentionLayer::forward(const Tensor& x) const { return checked_compute(x, x, {}, false).output; }

Attended AttentionLayer::checked_compute(const Tensor& query, const Tensor& value,
                                         const AttendOptions& options, bool wants_weights) const {
  const Tensor key = options.key.defined() ? options.key : value;
  if (query.rank() != 3 || key.rank() != 3 || value.rank() != 3 || query.shape()[0] != key.shape()[0] ||
      key.shape().slice(0, 2) != value.shape().slice(0, 2)) {
    fail<ShapeError>(
        "attention: got queries of {}, keys of {} and values of {}, expected [batch, targets, features] for "
        "the queries, and [batch, sources, features] for the keys and the values",
        query.shape(), key.shape(), value.shape());
  }
  for (const Tensor& operand : {query, key, value}) require_batch_first("attention", operand);
  const PaddingIgnored padding_ignored;
  const Tensor filled_key = fill_padding(key);
  const Shape pairs{query.shape()[0], query.shape()[1], key.shape()[1]};
  Attended result = compute({fill_padding(query),
                             filled_key,
                             key.is(value) ? filled_key : fill_padding(value),
                             query.lengths(),
                             key.lengths(),
                             value.lengths(),
                             {.bias = options.bias,
                              .mask = mask_for_heads(options.mask, pairs),
                              .is_causal = options.use_causal_mask,
                              .dropout = dropout_ > 0 && acts_as_in_training() ? dropout_ : 0},
                             wants_weights});
  attach_lengths(result.output, query.lengths());
  if (!wants_weights) return result;
  for (const auto& [x, axis] : {std::pair(query, result.weights.rank() - 2),
                                {key.lengths().defined() ? key : value, result.weights.rank() - 1}}) {
    if (x.lengths().defined()) with_padding(result.weights, axis, labels_of(x).padded[0], x.lengths());
  }
  return result;
}

Attention::Attention(const AttentionOptions& options) : AttentionLayer("Attention", options.dropout) {
  if (options.use_scale)
    scale_ = add_parameter("scale", constant(1), {.dtype = options.dtype, .shape = Shape()});
}

Attended Attention::compute(const Call& call) const {
  require_same_features("Attention", call.query, call.key);
  const Tensor query = scale_ ? call.query * scale_->value() : call.query;
  return of_one_head(
      call.attend(expand_dims(query, 2), expand_dims(call.key, 2), expand_dims(call.value, 2), 1));
}

AdditiveAttention::AdditiveAttention(const AdditiveAttentionOptions& options)
    : AttentionLayer("AdditiveAttention", options.dropout) {
  if (options.use_scale)
    scale_ = add_parameter("scale", glorot_uniform, {.dtype = options.dtype, .shape = Shape{-1}});
}

Attended AdditiveAttention::compute(const Call& call) const {
  require_same_features("AdditiveAttention", call.query, call.key);
  const Tensor joined = tare::tanh(expand_dims(call.query, 2) + expand_dims(call.key, 1));
  const Tensor scores = scale_ ? matmul(joined, (*scale_)({call.key.shape()[2]})) : sum(joined, -1);
  const Tensor weights = squeeze(
      attention_weights(expand_dims(scores, 1), call.key_lengths, call.value_lengths, call.options), 1);
  return {matmul(dropout(weights, call.options.dropout), call.value), weights};
}

MultiHeadAttention::MultiHeadAttention(std::int64_t num_heads, std::int64_t key_dim,
                                       const MultiHeadAttentionOptions& options)
    : AttentionLayer("MultiHeadAttention", options.dropout),
      heads_(num_heads),
      key_heads_(options.num_key_value_heads ? at_least_one("MultiHeadAttention", "as num_key_value_heads",
                                                            *options.num_key_value_heads)
                                             : num_heads),
      output_dim_(options.output_dim),
      query_(add("query", projection(num_heads, key_dim, options))),
      key_(add("key", projection(key_heads_, key_dim, options))),
      value_(add("value", projection(key_heads_, options.value_dim.value_or(key_dim), options))),
      weight_(add_parameter(
          "output_weight", options.kernel_initializer,
          {.dtype = options.dtype,
           .shape = Shape{output_dim_.value_or(-1), num_heads * options.value_dim.value_or(key_dim)}})) {
  describe(text("{} heads, dropout {}", num_heads, options.dropout));
  at_least_one("MultiHeadAttention", "as output_dim", output_dim_.value_or(1));
  if (heads_ % key_heads_ != 0) {
    fail<ValueError>("MultiHeadAttention: got {} as num_key_value_heads, expected a divisor of the {} heads",
                     key_heads_, heads_);
  }
  if (options.use_bias)
    bias_ = add_parameter("output_bias", constant(0),
                          {.dtype = options.dtype, .shape = Shape{output_dim_.value_or(-1)}});
}

Attended MultiHeadAttention::compute(const Call& call) const {
  const auto in_heads = [](const Tensor& x, std::int64_t heads) {
    return reshape(x, {x.shape()[0], x.shape()[1], heads, x.shape()[2] / heads});
  };
  const Tensor keys = in_heads(key_(call.key), key_heads_), queries = in_heads(query_(call.query), heads_);
  const Attended heads = call.attend(queries, keys, in_heads(value_(call.value), key_heads_), {});

  const Tensor joined = flatten(heads.output, 2);
  const std::int64_t features = output_dim_.value_or(call.query.shape()[2]);
  const Tensor weight = transpose(lowered(weight_({features, joined.shape()[2]})));
  return {bias_ ? affine(joined, weight, (*bias_)({features})) : matmul(joined, weight), heads.weights};
}

}  // namespace tare::nn
