#pragma once

#include <tare/core/op.h>

namespace tare {

/// The Fourier transform of a complex tensor of [..., n, 2], which is float32 or float64 and aligned to 16
/// bytes. Neither direction divides by n.
struct TARE_BACK_END_API Fft : Op {
  explicit Fft(bool is_inverse) : is_inverse(is_inverse) {}

  std::string_view name() const override { return is_inverse ? "ifft" : "fft"; }
  void attributes(Attributes& list) const override { list.add("inverse", is_inverse); }
  Traits traits() const override { return {.fixed_gradient = true, .twice_differentiable = true}; }
  AxisMap axes(const Signature& signature, int /*input*/) const override {
    return AxisMap::kept(signature.inputs[0].shape.rank() - 2);
  }
  Specs infer(const Specs& inputs) const override {
    return {TensorSpec::dense(inputs[0].shape, inputs[0].dtype)};
  }
  Backward gradient(const Tensors& inputs, const Tensors& outputs) const override;
  /// cuFFT's manual gives this as its largest workspace.
  std::size_t workspace_bound(const Signature& signature) const override {
    return 8 * signature.inputs[0].bytes();
  }

  bool is_inverse;
};

}  // namespace tare
