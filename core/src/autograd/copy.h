// Copies within and between devices, and the rules for writing in place.
#pragma once

#include <tare/core/op.h>

namespace tare {

/// Copies a contiguous tensor from the host to a GPU or back. The GPU's back end has the kernel. It is always
/// dispatched with `into`.
struct Transfer : Op {
  enum class Direction : bool { upload, download };
  explicit Transfer(Direction direction) : direction(direction) {}

  std::string_view name() const override { return direction == Direction::upload ? "upload" : "download"; }
  Traits traits() const override {
    return {.differentiable = false, .crosses_devices = true, .capturable = false};
  }
  Specs infer(const Specs& inputs) const override {
    return {TensorSpec::dense(inputs[0].shape, inputs[0].dtype)};
  }

  AxisMap axes(const Signature& signature, int /*input*/) const override {
    return AxisMap::kept(signature.inputs[0].shape.rank());
  }
  void attributes(Attributes& /*list*/) const override {}

  Direction direction;
};

/// A Transfer inside a compiled step, to or from pinned memory. The host never reads that memory, so it does
/// not wait for the copy.
struct Offload : Transfer {
  using Transfer::Transfer;
  std::string_view name() const override { return direction == Direction::upload ? "reload" : "offload"; }
  Traits traits() const override { return {.differentiable = false}; }
};

/// Throws if `target` may not be overwritten now. `tracked` is true if the new value needs a gradient.
void require_writable(std::string_view op, const Tensor& target, bool tracked);

/// Returns `source`, or a copy of it if writing to `target` could overwrite elements of `source` before they
/// are read.
Tensor safe_to_read(const Tensor& source, const Tensor& target);

}  // namespace tare
