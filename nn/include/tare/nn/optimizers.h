// Optimizers. They are handles: a copy shares the state. Trainer drives one, or a loop of your own does:
//
//   nn::Adam adam({.learning_rate = 3e-4});
//   mean(cross_entropy(model(x), y)).backward();
//   adam.step(model);
#pragma once

#include <tare/nn/module.h>

namespace tare {
struct UpdateRule;
}

namespace tare::nn {

class Optimizer {
 public:
  /// Updates each tensor that has a gradient, then clears that gradient. All state is allocated before the
  /// first write, so running out of memory changes nothing.
  void step(const Tensors& parameters) const;
  void step(const Module& model) const;

  double learning_rate() const;
  void set_learning_rate(double rate) const;

 protected:
  Optimizer(const UpdateRule& rule, double learning_rate);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

struct SGDOptions {
  double learning_rate = 0.01;
  double momentum = 0;
  bool nesterov = false;
};

/// The velocity sums gradients, as in PyTorch, so a new learning rate applies to all of it at once.
class SGD : public Optimizer {
 public:
  explicit SGD(const SGDOptions& options = {});
};

struct AdamOptions {
  double learning_rate = 1e-3;
  double beta_1 = 0.9;
  double beta_2 = 0.999;
  double epsilon = 1e-7;
};

/// Epsilon is added after the bias correction, as in the paper's algorithm and PyTorch. Keras adds it before.
class Adam : public Optimizer {
 public:
  explicit Adam(const AdamOptions& options = {});
};

}  // namespace tare::nn
