// Reverse-mode automatic differentiation. Ops on tensors that require a gradient build a graph as they run,
// and Tensor::backward() or grad() walks that graph.
//
//   loss.backward();
//   NoGrad scope;            // no graph is built on this thread until the scope ends
//   w -= 0.1 * w.grad();
#pragma once

#include <tare/core/tensor.h>

#include <functional>
#include <span>
#include <string_view>

namespace tare {

/// Turns off gradient tracking on the calling thread until the end of the scope, like `torch.no_grad()`.
class TARE_API NoGrad {
 public:
  [[nodiscard]] NoGrad();
  ~NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;

 private:
  bool was_enabled_;
};

/// Turns gradient tracking back on inside a NoGrad scope, like `torch.enable_grad()`.
///
/// Evaluation and prediction run under NoGrad, so a model whose forward() calls grad() needs an EnableGrad
/// there.
class TARE_API EnableGrad {
 public:
  [[nodiscard]] EnableGrad();
  ~EnableGrad();
  EnableGrad(const EnableGrad&) = delete;
  EnableGrad& operator=(const EnableGrad&) = delete;

 private:
  bool was_enabled_;
};

/// Returns true if `x` requires a gradient and gradient tracking is on for the calling thread. Returns false
/// for an undefined tensor.
TARE_API bool needs_grad(const Tensor& x);

/// Options for grad().
struct GradOptions {
  /// The gradient with respect to the output. It may be left undefined if the output has one element.
  Tensor output_gradient = {};
  bool retain_graph = false;  ///< Keeps the graph, so that it can be differentiated again.
  /// Makes the returned gradients differentiable, to any order, as a gradient penalty needs. It implies
  /// `retain_graph`.
  ///
  /// Second derivatives work through every built-in op, in compiled steps and on replicas. Normalisation,
  /// attention, recurrent layers and CTC are then recomputed from simpler ops, which costs more: attention
  /// stores a weight for every pair of positions, and a recurrent layer runs several ops per time step. A
  /// custom op throws a GradientError unless it has an Op::decomposition() or sets
  /// Traits::twice_differentiable.
  bool create_graph = false;
};

/// Returns the gradient of `output` with respect to each of `inputs`, without changing any Tensor::grad().
///
/// Every input must require a gradient, and may be the result of an op. An input that `output` does not
/// depend on gets zeros. To differentiate several outputs, pass their sum.
///
/// Without `create_graph`, a later backward pass that reaches one of the returned gradients throws a
/// GradientError. Call detach() on a gradient to use it as a constant.
///
/// Inside a model's forward(), pass an `output_gradient` of ones instead of summing over the batch, so that
/// the step can still be split into micro-batches. The `mixed_float16` loss scale does not apply to grad().
TARE_API Tensors grad(const Tensor& output, const Tensors& inputs, const GradOptions& options = {});

/// Returns the row numbers of a sparse gradient, or an undefined tensor if `gradient` is dense.
///
/// The Tensor::grad() of a sparse embedding table holds only the rows that were looked up. A row number may
/// repeat, and a negative number marks a row of zeros.
TARE_API Tensor gradient_rows(const Tensor& gradient);

/// A tensor that an op keeps for its backward pass. It keeps the tensor's memory alive but not its graph, so
/// an op can save its own output without creating a reference cycle.
class TARE_API Saved {
 public:
  Saved() = default;
  /// Saves `x` without copying its values.
  explicit Saved(const Tensor& x);

  /// Returns whether a tensor was saved.
  explicit operator bool() const { return state_ != nullptr; }
  /// Returns the saved tensor, or throws a GradientError if it was changed in place after it was saved. If
  /// gradient tracking is on, the result is connected to the graph as the original was.
  Tensor get() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// A backward function. It receives the gradients of an op's outputs, and returns the gradients of its
/// inputs, in order. An undefined tensor stands for a gradient that is zero or not needed. Unless the graph
/// is retained, the function and its captures are freed as soon as it has run.
using Backward = std::function<Tensors(const Tensors& output_gradients)>;

/// A function that computes an op's outputs from its inputs, using simpler ops that have second derivatives.
/// It may leave an output undefined if no gradient flows through that output.
using Decomposition = std::function<Tensors(const Tensors& inputs)>;

/// Gives a function a custom gradient, by making `backward` the backward function of `outputs`. Compute the
/// outputs under NoGrad first; they must be new tensors. The call does nothing if no input needs a gradient.
/// An Op does not need it, because dispatch() attaches Op::gradient().
///
/// `name` appears in error messages and must outlive the graph, so pass a string literal. Second derivatives
/// are computed from `decomposition`. Without a decomposition, asking for them throws a GradientError.
TARE_API void attach_gradient(std::string_view name, std::span<const Tensor> inputs,
                              std::span<const Tensor> outputs, Backward backward,
                              Decomposition decomposition = {});

}  // namespace tare
