// The ops behind GRU and LSTM: Tare's own, and cuDNN's.
#pragma once

#include <tare/core/op.h>

#include "base/fail.h"
#include "recurrent/recurrent.h"
#include "tensor/precision.h"

namespace tare {

/// The sequential part of one direction of a recurrent layer. The input projections and the gradients of all
/// weights are large matmuls outside this op. Lengths are int64 on the device, or empty if there is no
/// padding.
struct TARE_BACK_END_API Recurrence : Op {
  enum class Pass : bool {
    /// (projected inputs, recurrent weight, initial state, lengths, both biases) -> (gates, y, extra, state)
    forward,
    /// (gates, recurrent weight, initial state, lengths, y, extra, dy, dstate) ->
    /// (dprojected, previous y, a GRU's gradient for the recurrent product, dinitial state)
    backward,
  };
  Recurrence(Pass pass, RnnCell cell, bool reversed) : pass(pass), cell(cell), reversed(reversed) {}

  std::string_view name() const override;
  void attributes(Attributes& list) const override {
    list.add("reversed", reversed).add("tf32", allows_tf32);
  }
  Traits traits() const override { return {.may_overwrite_input = true, .fixed_gradient = true}; }
  Specs infer(const Specs& inputs) const override;
  Backward gradient(const Tensors& inputs, const Tensors& outputs) const override;
  double flops(const Signature& signature) const override;
  /// On a real GPU, cuDNN replaces this op, and its needs are known only there. This bound allows it twice
  /// the size of this op's tensors.
  std::size_t workspace_bound(const Signature& signature) const override;

  Pass pass;
  RnnCell cell;
  bool reversed;
  bool allows_tf32 = recurrence_allows_tf32();
};

/// Computes the forward pass of a Recurrence from the same inputs, with simpler ops for each time step.
RnnOutput unrolled(RnnCell cell, bool reversed, const Tensors& inputs);

/// A whole layer, by cuDNN. States are [directions, batch, units], and a GRU's c is empty. Lengths are int64
/// on the host and at least 1, or empty for full sequences. Each direction has the four tensors of
/// RnnWeights.
struct TARE_BACK_END_API LibraryRecurrence : Op {
  enum class Pass : std::uint8_t {
    inference,  ///< (x, h, c, lengths, weights...) -> (y, h, c, reserve)
    training,   ///< Like `inference`, but the reserve space is not empty.
    /// (x, h, c, lengths, weights..., y, dy, dh, dc, reserve) -> (dx, dh, dc, reserve in place, dweights...)
    backward,
  };
  static constexpr std::size_t first_weight = 4;
  LibraryRecurrence(Pass pass, RnnCell cell) : pass(pass), cell(cell) {}

  std::string_view name() const override {
    return pass == Pass::backward ? "cudnn_rnn_gradient" : "cudnn_rnn";
  }
  void attributes(Attributes& list) const override {
    list.add("cell", cell == RnnCell::gru ? "gru" : "lstm").add("pass", pass).add("tf32", allows_tf32);
  }
  /// The op cannot be captured, because a CUDA graph might keep a descriptor's pointer to the lengths, which
  /// is valid only during the call.
  Traits traits() const override {
    return {.crosses_devices = true, .capturable = false, .fixed_gradient = true};
  }
  Specs infer(const Specs& inputs) const override;
  Backward gradient(const Tensors& inputs, const Tensors& outputs) const override;
  Decomposition decomposition() const override;
  double flops(const Signature& signature) const override;

  Pass pass;
  RnnCell cell;
  std::int64_t reserve_bytes = 0;
  bool allows_tf32 = recurrence_allows_tf32();
};

}  // namespace tare
