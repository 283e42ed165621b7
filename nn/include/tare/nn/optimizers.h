// Optimizers update a model's parameters from their gradients. Pass one to a Trainer, or call it in a
// training loop of your own:
//
//   nn::AdamW adamw({.global_clipnorm = 1, .groups = {{.pattern = "*bias", .weight_decay = 0}}});
//   nn::Training training;   // for Dropout and BatchNorm
//   mean(cross_entropy(model(x), y)).backward();
//   adamw.step(model);
//
// The options have the same names and defaults as in Keras, but the update rules are PyTorch's. The class
// Optimizer describes the options that all optimizers share.
#pragma once

#include <tare/nn/module.h>
#include <tare/nn/schedules.h>

namespace tare::nn {

/// Overrides an optimizer's settings for some parameters. A parameter belongs to the first group that matches
/// its name. A group that is left with no parameter is an error.
struct ParameterGroup {
  std::string pattern = {};        ///< A shell pattern for whole dotted names, such as `"encoder.*"`.
  double learning_rate_scale = 1;  ///< Multiplies the optimizer's learning rate for this group.
  std::optional<double> weight_decay = {};  ///< Replaces the optimizer's weight decay for this group.
};

struct OptimizerState;

/// The base class of all optimizers. An optimizer is a handle, so a copy shares the state of the original.
///
/// The options of every optimizer include:
///
/// - `learning_rate` is a number or a Schedule.
/// - `weight_decay` is decoupled: each step first multiplies the weights by
///   `1 - learning_rate * weight_decay`. The decay is never added to the gradient, as it is in PyTorch's
///   optimizers other than AdamW.
/// - `clipnorm` scales each parameter's gradient down so that its Euclidean norm is at most this value.
/// - `global_clipnorm` scales all gradients down together, so that their joint norm is at most this value.
/// - `clipvalue` limits each gradient element to plus or minus this value. Set at most one of the three
///   clipping options.
/// - `groups` overrides settings for some parameters; see ParameterGroup.
///
/// A sparse gradient updates only the rows that it contains. The weights and optimizer state of the other
/// rows do not change at all, not even by decay.
class TARE_API Optimizer {
 public:
  /// Updates every parameter of `model` that has a gradient, and then clears those gradients.
  ///
  /// All optimizer state is allocated before the first update, so running out of memory changes nothing. A
  /// gradient that is not finite also changes nothing, and throws a NonFiniteError. The CPU throws it
  /// immediately, and a GPU throws it when the host next reads a result.
  ///
  /// Some mistakes would let a model train, only worse. This function throws a ValueError for them before it
  /// updates anything:
  ///
  /// - Dropout or BatchNorm ran without a Training scope.
  /// - The model has a regulariser, but Module::penalties() was not added to the loss.
  /// - A layer called add_loss(), but no AddedLosses collected the term.
  /// - A layer or tensor gets gradients that no optimizer uses, usually because it is not registered.
  ///   Register it, give it an optimizer or freeze it. In a loop of your own, this is reported at the second
  ///   step, once every optimizer has had its turn.
  void step(const Module& model) const;
  /// Updates each of these tensors that has a gradient, and then clears those gradients. Tensors have no
  /// names to match, so the optimizer must have no `groups`.
  void step(const Tensors& parameters) const;

  /// Returns the learning rate that the next step will use. With a schedule, this waits for the device.
  double learning_rate() const;
  /// Sets the learning rate to a number or a schedule. Changing from one number to another keeps compiled
  /// steps valid. A schedule counts steps from the optimizer's first step, not from this call.
  void set_learning_rate(const LearningRate& rate) const;

  /// Frees all optimizer state immediately. The optimizer then starts again like a new one.
  void release() const;

 protected:
  explicit Optimizer(std::shared_ptr<OptimizerState> state) : state_(std::move(state)) {}

 private:
  friend struct OptimizerState;
  std::shared_ptr<OptimizerState> state_;
};

/// Options for SGD. Optimizer describes weight decay, clipping and groups.
struct SGDOptions {
  LearningRate learning_rate = 0.01;
  double momentum = 0;    ///< The factor by which the velocity decays in each step.
  bool nesterov = false;  ///< Uses Nesterov momentum.
  double weight_decay = 0;
  std::optional<double> clipnorm = {}, global_clipnorm = {}, clipvalue = {};
  std::vector<ParameterGroup> groups = {};
};

/// Stochastic gradient descent, with optional momentum.
///
/// As in PyTorch, the velocity accumulates gradients, so a new learning rate applies to the whole velocity at
/// once. In Keras, the velocity accumulates gradients times the learning rate.
class TARE_API SGD : public Optimizer {
 public:
  explicit SGD(const SGDOptions& options = {});
};

/// Options for Adam. Optimizer describes weight decay, clipping and groups.
struct AdamOptions {
  LearningRate learning_rate = 1e-3;
  double beta_1 = 0.9;    ///< The decay rate of the moving average of the gradient.
  double beta_2 = 0.999;  ///< The decay rate of the moving average of the squared gradient.
  double epsilon = 1e-7;  ///< Added to the denominator for numerical stability.
  double weight_decay = 0;
  std::optional<double> clipnorm = {}, global_clipnorm = {}, clipvalue = {};
  std::vector<ParameterGroup> groups = {};
};

/// The Adam optimizer.
///
/// As in PyTorch, epsilon is added after the bias correction, and the correction counts each parameter's own
/// updates. Keras adds epsilon before the correction, and counts the optimizer's steps.
class TARE_API Adam : public Optimizer {
 public:
  explicit Adam(const AdamOptions& options = {});
};

/// Options for AdamW. They differ from AdamOptions only in the default of `weight_decay`.
struct AdamWOptions {
  LearningRate learning_rate = 1e-3;
  double beta_1 = 0.9;    ///< The decay rate of the moving average of the gradient.
  double beta_2 = 0.999;  ///< The decay rate of the moving average of the squared gradient.
  double epsilon = 1e-7;  ///< Added to the denominator for numerical stability.
  double weight_decay = 0.004;
  std::optional<double> clipnorm = {}, global_clipnorm = {}, clipvalue = {};
  std::vector<ParameterGroup> groups = {};
};

/// The Adam optimizer with decoupled weight decay turned on by default.
class TARE_API AdamW : public Optimizer {
 public:
  explicit AdamW(const AdamWOptions& options = {});
};

/// Options for RMSprop. Optimizer describes weight decay, clipping and groups.
struct RMSpropOptions {
  LearningRate learning_rate = 1e-3;
  double rho = 0.9;       ///< The decay rate of the moving average of the squared gradient.
  double momentum = 0;    ///< The factor by which the velocity decays in each step.
  double epsilon = 1e-7;  ///< Added to the denominator for numerical stability.
  bool centered = false;  ///< Divides by the gradient's standard deviation, not its root mean square.
  double weight_decay = 0;
  std::optional<double> clipnorm = {}, global_clipnorm = {}, clipvalue = {};
  std::vector<ParameterGroup> groups = {};
};

/// The RMSprop optimizer.
///
/// As in PyTorch, epsilon is added after taking the square root, and the velocity does not include the
/// learning rate. Keras adds epsilon under the root, and includes the learning rate in the velocity.
class TARE_API RMSprop : public Optimizer {
 public:
  explicit RMSprop(const RMSpropOptions& options = {});
};

/// Options for Adagrad. Optimizer describes weight decay, clipping and groups.
struct AdagradOptions {
  LearningRate learning_rate = 1e-3;
  double initial_accumulator_value = 0.1;  ///< The starting value of the sum of squared gradients.
  double epsilon = 1e-7;                   ///< Added to the denominator for numerical stability.
  double weight_decay = 0;
  std::optional<double> clipnorm = {}, global_clipnorm = {}, clipvalue = {};
  std::vector<ParameterGroup> groups = {};
};

/// The Adagrad optimizer. As in PyTorch, epsilon is added after taking the square root. Keras adds it under
/// the root.
class TARE_API Adagrad : public Optimizer {
 public:
  explicit Adagrad(const AdagradOptions& options = {});
};

}  // namespace tare::nn
