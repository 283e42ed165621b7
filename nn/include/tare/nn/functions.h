// Activations, initialisers and regularisers. Each is a function with a name for logs and summaries. You can
// pass any lambda with the right signature instead, and you can give an activation by its name.
//
//   nn::Dense(64, {.activation = nn::relu, .kernel_regularizer = nn::l2(1e-4)});
//   nn::Dense(64, {.activation = "gelu"});
#pragma once

#include <tare/core/tensor.h>

#include <functional>
#include <string>

namespace tare::nn {

namespace detail {
/// Records a call of a function of this type. If the function is user code, Trainer traces its step again at
/// every call.
TARE_API void note_call(const std::type_info& function);
}  // namespace detail

/// A function with a name. Activation, Initializer and Regularizer are instances of this template. The tag
/// type `Role` distinguishes functions with the same signature, so that an activation cannot be passed as a
/// regulariser.
template <class Role, class... Args>
class Named {
 public:
  /// Wraps `function` under the given name.
  Named(std::string name, std::function<Tensor(Args...)> function)
      : name_(std::move(name)), function_(std::move(function)) {}
  /// Wraps any callable under the name "custom".
  template <class F>
    requires(std::is_invocable_r_v<Tensor, const F&, Args...> && !requires(F f) { f.name(); })
  Named(F function) : Named("custom", std::move(function)) {}
  /// Looks up a built-in activation by name. An unknown name throws a ValueError that lists the valid names.
  template <std::convertible_to<std::string_view> Text>
    requires requires(const Text& name) { Role::find(name); }
  Named(const Text& name) : Named(Role::find(name)) {}

  /// Returns the function's name.
  const std::string& name() const { return name_; }
  /// Calls the function.
  Tensor operator()(Args... args) const {
    detail::note_call(function_.target_type());
    return function_(args...);
  }

 private:
  std::string name_;
  std::function<Tensor(Args...)> function_;
};

/// The tag type of Activation.
struct TARE_API ActivationRole {
  /// Returns the built-in activation with this name, or throws a ValueError. Underscores are ignored, so
  /// "hardswish" finds `hard_swish`. "swish" is another name for `silu`.
  static Named<ActivationRole, const Tensor&> find(std::string_view name);
};
/// An activation function. It also converts to a Layer, so you can put it directly in a Sequential.
using Activation = Named<ActivationRole, const Tensor&>;
/// A function that returns a parameter's initial value, given its shape and tensor options. An initialiser
/// may briefly use up to three times the parameter's size on the host, outside the memory cap.
using Initializer = Named<struct InitializerRole, const Shape&, const TensorOptions&>;
/// A function that maps a parameter's value to a scalar penalty, which is added to the loss.
using Regularizer = Named<struct RegularizerRole, const Tensor&>;
/// The tag type of Initializer.
struct InitializerRole {};
/// The tag type of Regularizer.
struct RegularizerRole {};

/// The common activations, with Keras' defaults. `leaky_relu` has a slope of 0.2. `gelu` is the exact form,
/// and `gelu_tanh` is the approximation that GPT-2 uses. `softmax` and `log_softmax` act on the last axis.
/// Under mixed precision, `sigmoid`, `softmax` and `log_softmax` compute in float32.
TARE_API extern const Activation linear, relu, relu6, leaky_relu, elu, selu, gelu, gelu_tanh, silu, mish,
    softplus, softsign, sigmoid, hard_sigmoid, tanh, softmax, log_softmax;
/// Further activations, with PyTorch's defaults. For other settings, use CELU, HardTanh, HardShrink,
/// SoftShrink or RReLU.
TARE_API extern const Activation celu, hard_swish, hard_tanh, hard_shrink, soft_shrink, tanh_shrink,
    log_sigmoid, softmin, rrelu;
/// Gated activations, which halve the last axis. They multiply its first half by the sigmoid (`glu`), GELU
/// (`geglu`) or SiLU (`swiglu`) of its second half.
TARE_API extern const Activation glu, geglu, swiglu;

/// Computes `x` for positive inputs, and `negative_slope * x` otherwise.
struct TARE_API LeakyReLU : Activation {
  explicit LeakyReLU(double negative_slope);
};

/// Computes `x` for positive inputs, and `alpha * (exp(x) - 1)` otherwise.
struct TARE_API ELU : Activation {
  explicit ELU(double alpha = 1);
};

/// Computes `x` for positive inputs, and `alpha * (exp(x / alpha) - 1)` otherwise.
struct TARE_API CELU : Activation {
  explicit CELU(double alpha = 1);
};

/// Computes `log(1 + exp(beta * x)) / beta`.
struct TARE_API Softplus : Activation {
  explicit Softplus(double beta = 1);
};

/// Clips the input to the range from `min_val` to `max_val`.
struct TARE_API HardTanh : Activation {
  explicit HardTanh(double min_val = -1, double max_val = 1);
};

/// Computes 0 where `abs(x) <= lambda`, and `x` elsewhere.
struct TARE_API HardShrink : Activation {
  explicit HardShrink(double lambda = 0.5);
};

/// Moves each element towards 0 by `lambda`, stopping at 0.
struct TARE_API SoftShrink : Activation {
  explicit SoftShrink(double lambda = 0.5);
};

/// Computes `x` where `x > threshold`, and `value` elsewhere.
struct TARE_API Threshold : Activation {
  Threshold(double threshold, double value);
};

/// A randomised leaky ReLU. In training mode (see Training), each negative element gets a random slope
/// between `lower` and `upper`. Otherwise the slope is the mean of the two.
struct TARE_API RReLU : Activation {
  explicit RReLU(double lower = 1.0 / 8, double upper = 1.0 / 3);
};

/// The Glorot (Xavier), He (Kaiming) and LeCun initialisers. They compute the fan-in and fan-out from a shape
/// of `[out, ..., in]`. The normal variants are truncated at two standard deviations.
TARE_API extern const Initializer glorot_uniform, glorot_normal, he_uniform, he_normal, lecun_uniform,
    lecun_normal;
/// An initialiser that draws a random orthogonal matrix. The first axis gives the rows, and all other axes
/// together give the columns. The rows or the columns, whichever are fewer, are orthonormal.
TARE_API extern const Initializer orthogonal;
/// Returns an initialiser that sets every element to `value`.
TARE_API Initializer constant(double value);
/// Returns an initialiser that draws uniformly between `minval` and `maxval`.
TARE_API Initializer uniform(double minval = -0.05, double maxval = 0.05);
/// Returns an initialiser that draws from a normal distribution, without truncation.
TARE_API Initializer normal(double mean = 0, double stddev = 0.05);

/// Returns a regulariser that computes `factor * sum(abs(w))`.
TARE_API Regularizer l1(double factor = 0.01);
/// Returns a regulariser that computes `factor * sum(square(w))`.
TARE_API Regularizer l2(double factor = 0.01);
/// Returns a regulariser that computes `l1 * sum(abs(w)) + l2 * sum(square(w))`.
TARE_API Regularizer l1_l2(double l1, double l2);

}  // namespace tare::nn
