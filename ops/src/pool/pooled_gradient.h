#pragma once

#include "conv/op.h"

namespace tare {

/// A gradient of a convolution whose output went to max pooling, from the gradient of what was pooled. Only
/// winners have one, so it does a fraction of the work. It is for the CPU, in float32, with one group and no
/// dilation, and windows of the pooling that do not overlap and have no padding.
///
///   (x, pooled gradient, winners) -> dw        (pooled gradient, w, winners) -> dx
struct PooledGradient : Op {
  static constexpr std::int64_t most_pool_taps = 16;

  PooledGradient(Convolution convolution, const Window& pool)
      : convolution(std::move(convolution)), pool(pool) {}

  bool is_of_filters() const { return convolution.pass == Convolution::Pass::filter_gradient; }
  std::string_view name() const override {
    return is_of_filters() ? "pooled_filter_gradient" : "pooled_input_gradient";
  }
  void attributes(Attributes& list) const override {
    convolution.attributes(list);
    pool.describe(list.add("pooled", true));
  }
  Specs infer(const Specs& /*inputs*/) const override {
    return {TensorSpec::dense(is_of_filters() ? convolution.filter_shape() : convolution.window.input_shape(),
                              float32)};
  }
  /// Those of the op that it stands for.
  double flops(const Signature& signature) const override { return convolution.flops(signature); }

  Convolution convolution;
  Window pool;
};

/// In bytes.
std::size_t workspace_of(const PooledGradient& op);

}  // namespace tare
