// The fused attention op, and the description of a call that its CPU and GPU kernels share.
#pragma once

#include "sampling/op.h"

namespace tare {

/// Both passes take the inputs listed in Input, with an empty tensor for any that is absent. The forward pass
/// returns (y, statistics), and the backward pass returns (dquery, dkey, dvalue, dbias).
///
/// The statistics are [batch, heads, targets, 2] in the compute type: each query's largest score, and the
/// reciprocal of its sum of exp(score - largest). Both are 0 if the query attends to nothing. The backward
/// pass recomputes the weights from the statistics.
///
/// dkey and dvalue have an entry for each query head, and dbias has one for each sample and head, so that no
/// two heads write to the same place. The caller sums those entries. Dropout draws the numbers that
/// `dropout()` would draw for weights of [batch, heads, targets, sources].
struct TARE_BACK_END_API DotProductAttention : Op {
  enum class Pass : bool { forward, backward };
  enum Input : std::uint8_t {
    query,
    key,
    value,
    bias,  ///< The bias and the mask have four axes, any of which may have an extent of 1.
    mask,
    query_lengths,  ///< This input and the next two are int64.
    key_lengths,
    random_step,
    output,  ///< This input and the later ones exist only in the backward pass.
    statistics,
    output_gradient,
  };
  /// The most features for which the GPU kernel's tiles fit in shared memory.
  static constexpr std::int64_t most_gpu_features = 256;

  DotProductAttention(double scale, bool is_causal, Dropout dropout)
      : scale(scale), is_causal(is_causal), dropout(std::move(dropout)) {}

  std::string_view name() const override {
    return pass == Pass::forward ? "attention" : "attention_gradient";
  }
  void attributes(Attributes& list) const override {
    list.add("scale", scale).add("causal", is_causal).add("bias gradient", gives_bias_gradient);
    if (dropout.rate > 0) dropout.attributes(list);
  }
  Traits traits() const override { return {.fixed_gradient = true}; }
  Specs infer(const Specs& inputs) const override;
  Backward gradient(const Tensors& inputs, const Tensors& outputs) const override;
  Decomposition decomposition() const override;
  double flops(const Signature& signature) const override;
  std::size_t workspace_bound(const Signature& signature) const override;

  Pass pass = Pass::forward;
  double scale;
  bool is_causal;
  bool gives_bias_gradient = false;
  Dropout dropout;
};

/// The strides of a bias or a mask, with 0 along the axes that broadcast.
struct ScoreStrides {
  static ScoreStrides of(const TensorSpec& spec) {
    if (spec.shape.elements() == 0) return {};
    const auto along = [&](int axis) { return spec.shape[axis] == 1 ? 0 : spec.strides[axis]; };
    return {true, along(0), along(1), along(2), along(3)};
  }
  TARE_PORTABLE std::int64_t offset(std::int64_t b, std::int64_t h, std::int64_t t, std::int64_t s) const {
    return b * sample + h * head + t * target + s * source;
  }

  bool is_given = false;
  std::int64_t sample = 0, head = 0, target = 0, source = 0;
};

/// The sizes and settings of one call, on any device.
struct AttentionProblem {
  using Op = DotProductAttention;

  AttentionProblem(const Op& op, const Signature& signature)
      : batch(signature.inputs[Op::query].shape[0]),
        targets(signature.inputs[Op::query].shape[1]),
        heads(signature.inputs[Op::query].shape[2]),
        features(signature.inputs[Op::query].shape[3]),
        sources(signature.inputs[Op::value].shape[1]),
        key_heads(signature.inputs[Op::value].shape[2]),
        value_features(signature.inputs[Op::value].shape[3]),
        bias(ScoreStrides::of(signature.inputs[Op::bias])),
        mask(ScoreStrides::of(signature.inputs[Op::mask])),
        bias_gradient(op.gives_bias_gradient ? ScoreStrides::of(signature.outputs[3]) : ScoreStrides()),
        has_query_lengths(signature.inputs[Op::query_lengths].bytes() > 0),
        has_key_lengths(signature.inputs[Op::key_lengths].bytes() > 0),
        is_causal(op.is_causal),
        scale(op.scale),
        drop_below(op.dropout.threshold()),
        kept_scale(op.dropout.scale()) {}

  /// Returns the index of a weight's random number, counted from this call's first weight.
  TARE_PORTABLE std::int64_t weight_number(std::int64_t b, std::int64_t h, std::int64_t t,
                                           std::int64_t s) const {
    return ((b * heads + h) * targets + t) * sources + s;
  }
  TARE_PORTABLE bool drops() const { return kept_scale != 1; }

  std::int64_t batch, targets, heads, features, sources, key_heads, value_features;
  ScoreStrides bias, mask, bias_gradient;
  bool has_query_lengths, has_key_lengths, is_causal;
  double scale;
  std::uint32_t drop_below;
  double kept_scale;
};

inline Draw draw_of(const DotProductAttention& op, const Launch& launch) {
  const Dropout& dropout = op.dropout;
  return {dropout.seed, dropout.stream,
          dropout.has_step ? launch.in<std::int64_t>(DotProductAttention::random_step) : nullptr,
          dropout.first};
}

}  // namespace tare
