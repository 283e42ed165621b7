// dot_product_attention(): checks the arguments, then chooses among cuDNN, Tare's fused op and simpler ops.
#include <tare/core/precision.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include <cmath>

#include "attention/library.h"
#include "attention/op.h"
#include "attention/weights.h"
#include "common/aligned.h"
#include "dispatch/elementwise.h"
#include "elementwise/apply.h"
#include "memory/heap.h"
#include "replica/samples.h"
#include "replica/whole_batch.h"
#include "sequence/padding.h"

namespace tare {
namespace {

constexpr std::string_view function = "dot_product_attention";

Shape scores_shape(const Tensor& query, const Tensor& key) {
  return {query.shape()[0], query.shape()[2], query.shape()[1], key.shape()[1]};
}

void check_operands(const Tensor& query, const Tensor& key, const Tensor& value) {
  const Shape &q = query.shape(), &k = key.shape(), &v = value.shape();
  if (q.rank() != 4 || k.rank() != 4 || v.rank() != 4 || q[0] != k[0] || k.slice(0, 3) != v.slice(0, 3) ||
      q[3] != k[3] || std::min({q[2], k[2], q[3], v[3]}) == 0) {
    fail<ShapeError>(
        "{}: got queries of {}, keys of {} and values of {}, expected queries of [batch, targets, heads, "
        "features] and keys and values of [batch, sources, key heads, features], with as many features in "
        "the keys as in the queries",
        function, q, k, v);
  }
  if (q[2] % k[2] != 0)
    fail<ShapeError>("{}: got {} key heads, expected a divisor of the {} heads", function, k[2], q[2]);
  require_floating(function, query.dtype());
  for (const Tensor& x : {key, value}) require_same_type(function, query.dtype(), x.dtype());
  for (const Tensor& x : {query, key, value}) require_batch_first(function, x);
}

/// Checks that a bias or a mask broadcasts to the scores, and returns it with four axes.
Tensor for_scores(std::string_view what, const Tensor& x, const Shape& scores) {
  if (!x.defined()) return x;
  bool fits = x.rank() <= 4;
  for (int axis = -x.rank(); fits && axis < 0; ++axis)
    fits = x.shape()[axis] == 1 || x.shape()[axis] == scores[axis];
  if (!fits) {
    fail<ShapeError>(
        "{}: got a {} of {}, expected [batch, heads, targets, sources] = {}, where any extent may also be 1",
        function, what, x.shape(), scores);
  }
  const PaddingIgnored padding_ignored;
  return x.rank() == 4 ? x : reshape(x, join(Shape{1, 1, 1, 1}.slice(x.rank(), 4), x.shape()));
}

/// Returns whether the samples of a split batch are consecutive on the first axis. Dropout in the kernels
/// needs that, because it numbers the weights consecutively from the shard's first sample.
bool has_samples_in_order(const Tensor& x) {
  const AxisPlace& samples = labels_of(x).samples;
  return !samples || (samples.axis == 0 && samples.extent * samples.inner == x.shape()[0]);
}

Dropout dropout_of(double rate, const RandomKey& key, const Tensors& operands, const Shape& scores) {
  if (rate == 0) return {key, 0, 0};
  const auto labelled = std::ranges::find_if(
      operands, [](const Tensor& x) { return x.defined() && static_cast<bool>(labels_of(x).samples); });
  const Shard shard = samples_to_draw_for(scores, labelled != operands.end() ? *labelled : operands[0]).shard;
  return {key, shard.count > 0 ? scores.elements() / shard.count * shard.first : 0, rate};
}

Tensor key_lengths_of(const Tensor& key, const Tensor& value) {
  Tensor of_key = key.lengths(), of_value = value.lengths();
  if (!of_key.defined()) return of_value;
  return !of_value.defined() || of_value.is(of_key) ? of_key : minimum(of_key, of_value.to(of_key.device()));
}

Tensor fused_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                       const DotProductAttentionOptions& options) {
  const RandomKey random = options.dropout > 0 ? next_random_key() : RandomKey();
  const DotProductAttention op(
      options.scale.value_or(1 / std::sqrt(query.shape()[3])), options.is_causal,
      dropout_of(options.dropout, random, {query, key, value, options.bias, options.mask},
                 scores_shape(query, key)));
  const AxesIgnored axes_ignored;
  const Device device = query.device();
  const Tensor absent = empty({0}, {int64, device});
  const auto optional = [&](const Tensor& x) { return x.defined() ? x : absent; };
  const auto uploaded = [&](const Tensor& x) { return x.defined() ? x.to(device) : absent; };
  const Tensors inputs{aligned(query),
                       aligned(key),
                       aligned(value),
                       optional(options.bias),
                       optional(options.mask),
                       uploaded(query.lengths()),
                       uploaded(key_lengths_of(key, value)),
                       uploaded(random.step)};
  if (const auto y = attention_by_library(op, inputs)) return *y;
  return dispatch(op, inputs)[0];
}

}  // namespace

DotProductAttentionOptions checked_options(DotProductAttentionOptions options, const Shape& scores,
                                           DType dtype) {
  if (!(options.dropout >= 0 && options.dropout < 1))
    fail<ValueError>("{}: got a dropout of {}, expected at least 0 and below 1", function, options.dropout);
  if (options.scale && !std::isfinite(*options.scale))
    fail<ValueError>("{}: got a scale of {}, expected a finite number", function, *options.scale);
  if (options.mask.defined() && options.mask.dtype() != boolean) {
    fail<TypeError>("{}: got a mask of {}, expected bool; to add a tensor to the scores, pass it as the bias",
                    function, options.mask.dtype());
  }
  options.mask = for_scores("mask", options.mask, scores);
  options.bias = for_scores("bias", lowered(options.bias), scores);
  if (options.bias.defined() && options.bias.dtype() != dtype) {
    fail<TypeError>(
        "{0}: got a bias of {1} for queries of {2}; {3}", function, options.bias.dtype(), dtype,
        options.bias.dtype() == boolean ? "pass it as the mask" : text("convert it with to({})", dtype));
  }
  return options;
}

Specs DotProductAttention::infer(const Specs& inputs) const {
  const Shape &q = inputs[query].shape, &v = inputs[value].shape, &b = inputs[bias].shape;
  const DType dtype = inputs[query].dtype;
  if (pass == Pass::forward) {
    return {TensorSpec::dense({q[0], q[1], q[2], v[3]}, dtype),
            TensorSpec::dense({q[0], q[2], q[1], 2}, compute_type(dtype))};
  }
  return {
      TensorSpec::dense(q, dtype), TensorSpec::dense({q[0], v[1], q[2], q[3]}, dtype),
      TensorSpec::dense({q[0], v[1], q[2], v[3]}, dtype),
      TensorSpec::dense(gives_bias_gradient ? Shape{q[0], q[2], b[2], v[1]} : Shape{0}, compute_type(dtype))};
}

Backward DotProductAttention::gradient(const Tensors& inputs, const Tensors& outputs) const {
  if (pass == Pass::backward) return Op::gradient(inputs, outputs);
  DotProductAttention op = *this;
  op.pass = Pass::backward;
  op.gives_bias_gradient = needs_grad(inputs[bias]);
  std::vector<Saved> kept(inputs.begin(), inputs.end());
  for (const Tensor& x : outputs) kept.emplace_back(x);
  return [op, kept](const Tensors& g) {
    Tensors operands;
    for (const Saved& x : kept) operands.push_back(x.get());
    operands.push_back(aligned(g[0]));
    Tensors gradients = dispatch(op, operands);
    for (const Input shared : {key, value}) {
      const Shape& shape = operands[shared].shape();
      const std::int64_t group = operands[query].shape()[2] / shape[2];
      if (group > 1)
        gradients[shared] = sum(reshape(gradients[shared], join(shape.slice(0, 3), {group, shape[3]})), 3);
    }
    gradients[bias] = op.gives_bias_gradient
                          ? sum_to(gradients[bias], operands[bias].shape()).to(operands[bias].dtype())
                          : Tensor();
    gradients.resize(output);
    return gradients;
  };
}

Decomposition DotProductAttention::decomposition() const {
  return [op = *this](const Tensors& in) {
    const PrecisionScope precision(PrecisionPolicy::full);
    const DType wide = compute_type(in[query].dtype());
    const auto given = [&](Input which) { return in[which].elements() > 0 ? in[which] : Tensor(); };
    const auto sequences = [&](Input which, Input lengths) {
      return padded_to(in[which].to(wide), given(lengths));
    };
    const auto drop = [&](const Tensor& weights) {
      if (op.dropout.rate == 0) return weights;
      return dispatch(op.dropout,
                      op.dropout.has_step ? Tensors{weights, in[random_step]} : Tensors{weights})[0];
    };
    const DotProductAttentionOptions options{given(bias).defined() ? in[bias].to(wide) : Tensor(),
                                             given(mask), op.is_causal, op.scale};
    const Tensor y = weighted_attention(sequences(query, query_lengths), sequences(key, key_lengths),
                                        sequences(value, key_lengths), options, drop)
                         .output;
    return Tensors{padded_to(y, given(query_lengths)).to(in[query].dtype())};
  };
}

// Counts only the query-key pairs that causality allows, and not the scores that the backward pass
// recomputes.
double DotProductAttention::flops(const Signature& signature) const {
  const Shape &q = signature.inputs[query].shape, &v = signature.inputs[value].shape;
  const auto targets = static_cast<double>(q[1]), sources = static_cast<double>(v[1]);
  const double side = std::min(targets, sources);
  const double pairs = is_causal ? side * (side + 1) / 2 + (targets - side) * sources : targets * sources;
  return (pass == Pass::forward ? 2 : 4) * pairs * static_cast<double>(q[0] * q[2] * (q[3] + v[3]));
}

// The kernels convert 16-bit operands to float32 in the workspace.
std::size_t DotProductAttention::workspace_bound(const Signature& signature) const {
  std::size_t bytes = pass == Pass::forward ? 0 : signature.inputs[statistics].bytes();
  for (const Specs* specs : {&signature.inputs, &signature.outputs}) {
    for (const TensorSpec& spec : *specs) bytes += size_of(spec.dtype) == 2 ? round_up(2 * spec.bytes()) : 0;
  }
  return bytes;
}

Tensor dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                             const DotProductAttentionOptions& options) {
  if (const Tensor q = lowered(query), k = lowered(key), v = lowered(value);
      !q.is(query) || !k.is(key) || !v.is(value))
    return dot_product_attention(q, k, v, options);
  check_operands(query, key, value);
  const DotProductAttentionOptions checked =
      checked_options(options, scores_shape(query, key), query.dtype());
  const bool has_kernel = query.device().is_cpu() || std::max(query.shape()[3], value.shape()[3]) <=
                                                         DotProductAttention::most_gpu_features;
  const auto is_in_order = [](const Tensor& x) { return !x.defined() || has_samples_in_order(x); };
  bool fuses =
      has_kernel && std::ranges::all_of(Tensors{query, key, value, checked.bias, checked.mask}, is_in_order);
  if (WholeBatch* whole = active_comparison()) fuses = whole->follow(function, fuses);
  if (!fuses) {
    const Tensor y =
        weighted_attention(fill_padding(query), fill_padding(key), fill_padding(value), checked).output;
    return attach_lengths(y, query.lengths());
  }

  Tensor y = fused_attention(query, key, value, checked);
  if (WholeBatch* whole = active_comparison()) whole->compare(function, static_cast<double>(key.shape()[1]));
  map_axes(function, query, y, AxisMap::kept(3));
  for (const Tensor& x : {key, value, checked.bias, checked.mask}) {
    if (x.defined()) map_samples(function, x, y);
  }
  return y;
}

}  // namespace tare
