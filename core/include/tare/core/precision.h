// The precision in which float32 models multiply. Trainer takes one as an option; a scope sets one anywhere
// else.
//
//   PrecisionScope scope(PrecisionPolicy::mixed_bfloat16);
//   Tensor y = matmul(x, w);   // bfloat16, from float32 operands; w.grad() will be float32
//
// See docs/guide/speed.md.
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// Under the mixed policies, matrix products, convolutions and recurrent layers take their float32 operands
/// in the 16-bit type, and give that type. Where it meets float32 in another op, the result is float32.
enum class PrecisionPolicy : std::uint8_t {
  full,  ///< True float32 on every device. Ops outside a Trainer or a scope use it.
  /// Trainer's default. A GPU that has TF32 rounds the float32 operands of convolutions and recurrent layers
  /// to 11 bits, as it does in PyTorch. Matrix products stay in true float32.
  automatic,
  tf32,  ///< Matrix products use TF32 too. The CPU has no TF32, and stays in true float32.
  mixed_bfloat16,
  mixed_float16,  ///< Small gradients vanish unless the loss is scaled, as Trainer does.
};

TARE_API std::string to_string(PrecisionPolicy precision);
/// That of the calling thread.
TARE_API PrecisionPolicy current_precision();

/// Sets the precision of the ops on this thread, and of their gradients whenever those are computed.
class TARE_API PrecisionScope {
 public:
  [[nodiscard]] explicit PrecisionScope(PrecisionPolicy precision);
  ~PrecisionScope();
  PrecisionScope(const PrecisionScope&) = delete;
  PrecisionScope& operator=(const PrecisionScope&) = delete;

 private:
  PrecisionPolicy previous_;
};

/// Under a mixed precision, a float32 tensor in its 16-bit type; otherwise the tensor itself. For a layer
/// whose parameter should not widen its output, as in `y + lowered(bias)`.
TARE_API Tensor lowered(const Tensor& x);

}  // namespace tare
