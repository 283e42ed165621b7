// TF32 and mixed precision for float32 models. A Trainer takes the policy as an option. Elsewhere, set it
// with a PrecisionScope.
//
//   PrecisionScope scope(PrecisionPolicy::mixed_bfloat16);
//   Tensor y = matmul(x, w);   // bfloat16, from float32 operands; w.grad() will be float32
//
// See docs/guide/speed.md.
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// The precision in which a float32 model computes its matrix products, convolutions and recurrent layers.
/// Every policy accumulates sums of products in float32, and no policy affects a float64 model.
///
/// TF32 rounds float32 operands to 11 significant bits, so that tensor cores can multiply them. GPUs support
/// it from sm_80 on. Older GPUs and the CPU use true float32 instead.
///
/// Under the two mixed policies, matrix products, convolutions and recurrent layers round their float32
/// operands to the 16-bit type and return that type. Weights, their gradients, optimizer state and BatchNorm
/// statistics stay in float32, so a saved model suits every policy. Losses, metrics, `nn::sigmoid`,
/// `nn::softmax` and `nn::log_softmax` compute in float32. The 16-bit copies of the weights need memory too,
/// so a model that is mostly weights or logits may use more memory than in float32.
///
/// GRU and LSTM return 16-bit outputs for a sequence or a `step()`. Their state is float32, and so is the
/// last output, which they return without `return_sequences`. Within a sequence, cuDNN rounds the state to 16
/// bits at each step, as it does under PyTorch's autocast. Tare's own kernels keep the state in float32.
///
/// On a CPU, the mixed policies halve the size of activations but seldom save time. Matrix products use the
/// bfloat16 instructions of AMD processors from Zen 4 on, which treat subnormal numbers as 0. Other
/// processors and other kernels widen the values to float32 as they read them.
enum class PrecisionPolicy : std::uint8_t {
  /// Uses true float32 on every device, so that a GPU matches the CPU up to rounding. Ops outside a Trainer
  /// or a PrecisionScope use this policy.
  full,
  /// Uses TF32 for convolutions and recurrent layers, and true float32 for matrix products, as PyTorch does.
  /// This is Trainer's default.
  automatic,
  tf32,            ///< Uses TF32 for matrix products as well, which speeds up Dense layers and attention.
  mixed_bfloat16,  ///< Mixed precision with bfloat16. It is fast on GPUs from sm_80 on.
  /// Mixed precision with float16, for older GPUs. Small gradients underflow unless the loss is scaled. Only
  /// Trainer scales the loss, so prefer `mixed_bfloat16` in a custom training loop.
  mixed_float16,
};

/// Returns the name of a policy, such as "mixed_bfloat16".
TARE_API std::string to_string(PrecisionPolicy precision);
/// Returns the calling thread's precision policy.
TARE_API PrecisionPolicy current_precision();

/// Sets the calling thread's precision policy until the end of the scope, like `torch.autocast`. The
/// gradients of ops in the scope use the same policy, even if backward() is called after the scope has ended.
///
/// Under a mixed policy, result types follow these rules:
///
/// - `matmul`, convolutions and recurrent layers round float32 operands to the 16-bit type.
/// - An element-wise op, `concat` or `stack` that gets both types returns float32. Outside a mixed scope,
///   mixing the types throws a TypeError.
/// - `y += x` and the other in-place operators keep the type of `y`.
/// - Every other op keeps the type of its input.
///
/// To run part of a model in float32, open an inner `PrecisionScope(PrecisionPolicy::full)` and convert that
/// part's input with `x.to(float32)`.
class TARE_API PrecisionScope {
 public:
  [[nodiscard]] explicit PrecisionScope(PrecisionPolicy precision);
  ~PrecisionScope();
  PrecisionScope(const PrecisionScope&) = delete;
  PrecisionScope& operator=(const PrecisionScope&) = delete;

 private:
  PrecisionPolicy previous_;
};

/// Converts a float32 tensor to the 16-bit type of the current mixed policy. Returns `x` unchanged if it has
/// another type, or if the policy is not mixed.
///
/// Use it in a custom layer so that a float32 parameter does not widen the output, as in `y + lowered(bias)`.
TARE_API Tensor lowered(const Tensor& x);

}  // namespace tare
