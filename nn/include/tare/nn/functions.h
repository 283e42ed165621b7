// Activations, losses, metrics and initialisers: functions with a name. Any lambda of the right signature is
// one too.
//
//   nn::Dense(64, {.activation = nn::relu});
//   nn::Metric error("error", [](const Tensor& prediction, const Tensor& target) { return abs(prediction -
//   target); });
#pragma once

#include <tare/core/tensor.h>

#include <concepts>
#include <functional>
#include <string>
#include <utility>

namespace tare::nn {

/// `Role` keeps functions of the same signature apart, so that a metric is not taken for a loss.
template <class Role, class... Args>
class Named {
 public:
  Named(std::string name, std::function<Tensor(Args...)> function)
      : name_(std::move(name)), function_(std::move(function)) {}

  template <class F>
    requires(std::is_invocable_r_v<Tensor, const F&, Args...> && !requires(F f) { f.name(); })
  Named(F function) : Named("custom", std::move(function)) {}

  const std::string& name() const { return name_; }
  Tensor operator()(Args... args) const { return function_(args...); }

 private:
  std::string name_;
  std::function<Tensor(Args...)> function_;
};

using Activation = Named<struct ActivationRole, const Tensor&>;
/// From (prediction, target) to one value for each sample or token. Trainer weights, sums and divides.
using Loss = Named<struct LossRole, const Tensor&, const Tensor&>;
/// The same; Trainer reports the mean.
using Metric = Named<struct MetricRole, const Tensor&, const Tensor&>;
using Initializer = Named<struct InitializerRole, const Shape&, const TensorOptions&>;

extern const Activation linear, relu, sigmoid, tanh, softmax;

/// Takes logits and class numbers.
extern const Loss cross_entropy;
/// Takes logits, and targets from 0 to 1 of the same shape. Like mse, it averages over the last axis.
extern const Loss binary_cross_entropy;
/// The mean over the last axis, unless that is the batch. Prediction and target must have the same shape.
extern const Loss mse;

/// Whether the largest of [..., classes] scores is at the target's class number.
extern const Metric accuracy;

/// These read a shape as [out, ..., in].
extern const Initializer glorot_uniform, he_uniform;
Initializer constant(double value);

}  // namespace tare::nn
