// Attention through cuDNN.
#pragma once

#include <optional>

#include "attention/op.h"

namespace tare {

/// Attention computed by cuDNN, which may have no kernel for a given call. It supports no bias, mask, padding
/// or dropout. The statistics are the logarithm of each query's sum of exp(score), as [batch, heads, targets,
/// 1] in float32.
struct TARE_BACK_END_API LibraryAttention : Op {
  enum class Pass : bool {
    forward,   ///< (query, key, value) -> (y, statistics)
    backward,  ///< (query, key, value, y, statistics, dy) -> (dquery, dkey, dvalue)
  };
  LibraryAttention(Pass pass, double scale, bool is_causal)
      : pass(pass), scale(scale), is_causal(is_causal) {}

  std::string_view name() const override {
    return pass == Pass::forward ? "cudnn_attention" : "cudnn_attention_gradient";
  }
  void attributes(Attributes& list) const override {
    list.add("pass", name()).add("scale", scale).add("causal", is_causal);
  }
  Traits traits() const override { return {.fixed_gradient = true}; }
  Specs infer(const Specs& inputs) const override;
  Backward gradient(const Tensors& inputs, const Tensors& outputs) const override;
  Decomposition decomposition() const override;
  double flops(const Signature& signature) const override;
  std::size_t workspace_bound(const Signature& signature) const override;

  /// Returns the bytes of workspace that the backward pass may use for scores. That is about what a
  /// transformer layer saves for backward, and is linear in the sequence length.
  static std::size_t room_for_scores(const Signature& signature);
  /// Returns the most workspace that a cuDNN engine may ask for. Engines that need more are not used.
  std::size_t engine_limit(const Signature& signature) const;

  Pass pass;
  double scale;
  bool is_causal;
};

/// Computes `op` with cuDNN. Returns nothing unless cuDNN has kernels for both passes.
std::optional<Tensor> attention_by_library(const DotProductAttention& op, const Tensors& inputs);

}  // namespace tare
