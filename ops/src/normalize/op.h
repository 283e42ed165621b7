// The normalisation ops that have their own kernels.
#pragma once

#include <tare/core/op.h>

#include "base/fail.h"
#include "dispatch/elementwise.h"
#include "host/parallel.h"

namespace tare {

/// Batch normalisation in training mode, computed by cuDNN, which may have no kernel for a given call. Images
/// are [batch, height, width, channels], and the other tensors are [channels].
struct LibraryBatchNorm : Op {
  enum class Pass : bool {
    forward,   ///< (x, weight, bias) -> (y, mean, 1 / deviation)
    backward,  ///< (x, weight, mean, 1 / deviation, dy) -> (dx, dweight, dbias)
  };
  LibraryBatchNorm(Pass pass, double epsilon) : pass(pass), epsilon(epsilon) {}

  std::string_view name() const override {
    return pass == Pass::forward ? "batch_norm" : "batch_norm_gradient";
  }
  void attributes(Attributes& list) const override { list.add("pass", name()).add("epsilon", epsilon); }
  Traits traits() const override { return {.differentiable = false}; }
  Specs infer(const Specs& inputs) const override {
    const TensorSpec channels = TensorSpec::dense(inputs[1].shape, inputs[1].dtype);
    return {TensorSpec::dense(inputs[0].shape, inputs[0].dtype), channels, channels};
  }

  Pass pass;
  double epsilon;
};

/// (x) -> (mean, biased variance) of each channel, computed in one pass. Channels are the last axis. The
/// input is float32 or a 16-bit type, and the results are float32.
struct ChannelMoments : Op {
  std::string_view name() const override { return "channel_moments"; }
  Traits traits() const override { return {.differentiable = false}; }
  void attributes(Attributes& /*list*/) const override {}
  Specs infer(const Specs& inputs) const override {
    return Specs(2, TensorSpec::dense({inputs[0].shape[-1]}, float32));
  }
  /// Room for two totals for each of up to 256 channels in each of 1,024 thread blocks.
  std::size_t workspace_bound(const Signature& /*signature*/) const override {
    return 2 * sizeof(double) * 256 * 1024;
  }
};

/// LayerNorm or RMSNorm over the last axis, in one pass: a GPU holds each row in registers. The weight, the
/// bias and the statistics of the rows are of the compute type. All inputs are aligned to 16 bytes. RMSNorm
/// takes no bias, and its mean is 0.
struct LayerNormRows : Op {
  enum class Pass : bool {
    forward,  ///< (x, weight, bias) -> (y, mean, 1 / deviation)
    /// (dy, x, weight, mean, 1 / deviation) -> (dx, parts of dweight, parts of dbias). The parts are
    /// [parts, channels], and the caller adds them up.
    backward,
  };
  /// Returns whether a row fits in a GPU's registers. The limit is higher if the row is a whole number of
  /// vectors.
  static bool takes(const TensorSpec& weight) {
    return weight.bytes() <= (weight.shape[0] % 8 == 0 ? 32768 : 16384);
  }
  /// Returns the number of partial sums of the weight's gradient. On a GPU each thread block computes one,
  /// and 256 blocks, about two for each multiprocessor, keep a large GPU busy.
  static std::int64_t parts_of(std::int64_t rows, Device device) {
    return std::min(ceil_div(rows, device.is_cpu() ? 64 : 8), std::int64_t{256});
  }

  LayerNormRows(Pass pass, bool centres, double epsilon, std::int64_t parts = 0)
      : pass(pass), centres(centres), epsilon(epsilon), parts(parts) {}

  std::string_view name() const override {
    if (!centres) return pass == Pass::forward ? "rms_norm" : "rms_norm_gradient";
    return pass == Pass::forward ? "layer_norm" : "layer_norm_gradient";
  }
  void attributes(Attributes& list) const override {
    list.add("centres", centres).add("epsilon", epsilon).add("parts", parts);
  }
  Traits traits() const override {
    return {.differentiable = false, .may_overwrite_input = true, .cheap = pass == Pass::forward};
  }
  Specs infer(const Specs& inputs) const override {
    const Shape& shape = inputs[0].shape;
    const Shape rows = shape.slice(0, shape.rank() - 1);
    const TensorSpec small = TensorSpec::dense(pass == Pass::forward ? rows : Shape{parts, shape[-1]},
                                               compute_type(inputs[0].dtype));
    return {TensorSpec::dense(shape, inputs[0].dtype), small, small};
  }

  Pass pass;
  bool centres;  ///< False for RMSNorm.
  double epsilon;
  std::int64_t parts;
};

/// GroupNorm of [batch, positions, channels] on the CPU. The weight, the bias and the statistics, which are
/// [batch, groups], are of the compute type.
struct GroupNormImages : Op, Divisible {
  enum class Pass : bool {
    forward,   ///< (x, weight, bias) -> (y, mean, 1 / deviation)
    backward,  ///< (dy, weight, x, mean, 1 / deviation) -> (dx, dweight and dbias for each sample)
  };

  GroupNormImages(Pass pass, std::int64_t groups, double epsilon)
      : pass(pass), groups(groups), epsilon(epsilon) {}

  std::string_view name() const override {
    return pass == Pass::forward ? "group_norm" : "group_norm_gradient";
  }
  void attributes(Attributes& list) const override { list.add("groups", groups).add("epsilon", epsilon); }
  Traits traits() const override { return {.differentiable = false, .cheap = pass == Pass::forward}; }
  Specs infer(const Specs& inputs) const override {
    const Shape& shape = inputs[0].shape;
    const TensorSpec small =
        TensorSpec::dense({shape[0], pass == Pass::forward ? groups : shape[2]}, inputs[1].dtype);
    return {TensorSpec::dense(shape, inputs[0].dtype), small, small};
  }
  std::vector<int> row_axes(const Signature& signature, std::int64_t rows) const override {
    if (signature.inputs[0].shape[0] % rows != 0) return {};
    return pass == Pass::forward ? std::vector{0, whole, whole, 0, 0, 0}
                                 : std::vector{0, whole, 0, 0, 0, 0, 0, 0};
  }

  Pass pass;
  std::int64_t groups;
  double epsilon;
};

}  // namespace tare
