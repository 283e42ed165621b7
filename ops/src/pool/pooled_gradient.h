#pragma once

#include "conv/op.h"

namespace tare {

/// Computes a gradient of a convolution that is followed by max pooling, directly from the gradient of the
/// pooled output. Only the largest element of each pooling window has a gradient, so this does a fraction of
/// the work. It runs only on the CPU in float32. The convolution must have one group and no dilation, and the
/// pooling windows must not overlap or have padding.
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
  /// Reports the FLOPs of the convolution gradient that this op replaces.
  double flops(const Signature& signature) const override { return convolution.flops(signature); }

  Convolution convolution;
  Window pool;
};

/// Returns the kernel's workspace, in bytes.
std::size_t workspace_of(const PooledGradient& op);

}  // namespace tare
