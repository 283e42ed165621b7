// Optimizers. They are handles: a copy shares the state. Trainer drives one, or a loop of your own does:
//
//   nn::AdamW adamw({.global_clipnorm = 1, .groups = {{.pattern = "*bias", .weight_decay = 0}}});
//   nn::Training training;   // for Dropout and BatchNorm
//   mean(cross_entropy(model(x), y)).backward();
//   adamw.step(model);
//
// Options have Keras' names and defaults, and the arithmetic is PyTorch's. Every optimizer takes these:
//
//   weight_decay     A step first multiplies the weights by 1 - learning rate * weight_decay. The
//                    gradient never sees the decay, unlike in PyTorch's optimizers other than AdamW.
//   clipnorm         Scales each parameter's gradient down to this Euclidean norm, if it is longer.
//   global_clipnorm  The same for all gradients as one vector.
//   clipvalue        Limits each element to plus or minus this. Give one way to clip at most.
//   groups           Other settings for some parameters.
//
// A sparse gradient updates only its own rows: the weights and state of the others do not even decay.
#pragma once

#include <tare/nn/module.h>
#include <tare/nn/schedules.h>

namespace tare::nn {

/// A parameter belongs to the first group that matches it. A group that matches none is an error.
struct ParameterGroup {
  std::string pattern = {};  ///< For whole dotted names, with the shell's wildcards: "encoder.*".
  double learning_rate_scale = 1;
  std::optional<double> weight_decay = {};  ///< The optimizer's if absent.
};

struct OptimizerState;

class TARE_API Optimizer {
 public:
  /// Updates each parameter that has a gradient, then clears that gradient. All state is allocated before
  /// the first write, so running out of memory changes nothing. Nor does a gradient that is not finite, which
  /// is a NonFiniteError: at once on the CPU, and at the next read on a GPU.
  void step(const Module& model) const;
  /// The same for tensors. They have no names, so there must be no groups.
  void step(const Tensors& parameters) const;

  /// That of the next step. With a schedule, this waits for the device.
  double learning_rate() const;
  /// From one number to another, compiled steps stay valid. A schedule counts from the optimizer's first
  /// step.
  void set_learning_rate(const LearningRate& rate) const;

  /// Frees all its state now. It then starts afresh, as a new one would.
  void release() const;

 protected:
  explicit Optimizer(std::shared_ptr<OptimizerState> state) : state_(std::move(state)) {}

 private:
  friend struct OptimizerState;
  std::shared_ptr<OptimizerState> state_;
};

struct SGDOptions {
  LearningRate learning_rate = 0.01;
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;
  std::optional<double> clipnorm = {}, global_clipnorm = {}, clipvalue = {};
  std::vector<ParameterGroup> groups = {};
};

/// The velocity sums gradients, so a new learning rate applies to all of it at once. In Keras it sums steps.
class TARE_API SGD : public Optimizer {
 public:
  explicit SGD(const SGDOptions& options = {});
};

struct AdamOptions {
  LearningRate learning_rate = 1e-3;
  double beta_1 = 0.9;
  double beta_2 = 0.999;
  double epsilon = 1e-7;
  double weight_decay = 0;
  std::optional<double> clipnorm = {}, global_clipnorm = {}, clipvalue = {};
  std::vector<ParameterGroup> groups = {};
};

/// Epsilon is added after the bias correction, which counts each parameter's own updates. Keras adds it
/// before, and counts the optimizer's steps.
class TARE_API Adam : public Optimizer {
 public:
  explicit Adam(const AdamOptions& options = {});
};

struct AdamWOptions {
  LearningRate learning_rate = 1e-3;
  double beta_1 = 0.9;
  double beta_2 = 0.999;
  double epsilon = 1e-7;
  double weight_decay = 0.004;
  std::optional<double> clipnorm = {}, global_clipnorm = {}, clipvalue = {};
  std::vector<ParameterGroup> groups = {};
};

/// Adam, with weight decay by default.
class TARE_API AdamW : public Optimizer {
 public:
  explicit AdamW(const AdamWOptions& options = {});
};

struct RMSpropOptions {
  LearningRate learning_rate = 1e-3;
  double rho = 0.9;
  double momentum = 0;
  double epsilon = 1e-7;
  bool centered = false;  ///< Divide by the gradient's deviation instead of its root mean square.
  double weight_decay = 0;
  std::optional<double> clipnorm = {}, global_clipnorm = {}, clipvalue = {};
  std::vector<ParameterGroup> groups = {};
};

/// Epsilon is added to the square root, and the velocity leaves out the learning rate. Keras has both inside.
class TARE_API RMSprop : public Optimizer {
 public:
  explicit RMSprop(const RMSpropOptions& options = {});
};

struct AdagradOptions {
  LearningRate learning_rate = 1e-3;
  double initial_accumulator_value = 0.1;
  double epsilon = 1e-7;
  double weight_decay = 0;
  std::optional<double> clipnorm = {}, global_clipnorm = {}, clipvalue = {};
  std::vector<ParameterGroup> groups = {};
};

/// Epsilon is added to the square root. Keras adds it under the root.
class TARE_API Adagrad : public Optimizer {
 public:
  explicit Adagrad(const AdagradOptions& options = {});
};

}  // namespace tare::nn
