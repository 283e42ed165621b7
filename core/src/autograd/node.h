// The autograd graph. A node points to the nodes of its inputs and never the other way, so destroying a
// result frees its graph. A "variable" is a leaf tensor that accumulates its gradient in grad().
#pragma once

#include <tare/core/autograd.h>
#include <tare/core/precision.h>

#include <optional>
#include <vector>

#include "autograd/subview.h"
#include "base/owner.h"

namespace tare {

struct Node;

/// Where the gradient of one input goes: to an earlier node, to a variable, or nowhere.
struct Edge {
  std::shared_ptr<Node> node = {};
  int output = 0;
  Tensor variable = {};

  // The shape, type and device that the gradient must have.
  Shape shape = {};
  DType dtype = float32;
  Device device = {};

  static Edge to(const Tensor& x);
  explicit operator bool() const { return node != nullptr || variable.defined(); }
};

struct Node {
  Node() = default;
  ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  std::string_view name;
  Label layer = nullptr;
  std::uint64_t sequence = 0;  ///< Higher than that of every node that this one depends on.
  std::uint64_t replica = 0;
  int number_in_trace = -1;
  PrecisionPolicy precision = current_precision();
  std::size_t outputs = 0;
  std::vector<Edge> inputs;
  /// Set if the output is a view of this range of the input. The gradient is added to that range alone, so
  /// the cost depends only on the view's size.
  std::optional<Range> part;
  /// The node's sparse gradients do not stay sparse: their rows are added in place to a dense gradient.
  bool adds_rows = false;
  /// True if `backward` returns differentiable results when gradient tracking is on. If it does not, second
  /// derivatives would silently lack terms, so they are rejected.
  bool is_twice_differentiable = true;
  Backward backward;  ///< Empty once it has run, unless the graph is retained.
};

/// Creates the node for `outputs`, without a backward function yet. An output must be saved after this call,
/// so that its Saved refers to the node. For `is_fixed`, see Traits::fixed_gradient.
std::shared_ptr<Node> add_node(std::string_view name, std::span<const Tensor> inputs,
                               std::span<const Tensor> outputs, bool is_fixed = true);

/// Creates a node from edges, for inputs that no longer exist as tensors.
std::shared_ptr<Node> add_node(std::string_view name, std::vector<Edge> inputs,
                               std::span<const Tensor> outputs, bool is_fixed = true);

// Note [Second derivatives]
//
// With `create_graph`, grad() runs the backward functions with gradient tracking on, and saved tensors are
// reconnected to the graph. Most backward functions are written in differentiable ops, and need nothing more.
// A backward function that runs its own kernel has two options. It can attach a gradient to that kernel, or
// the op can have a decomposition, which recomputes the op from simpler ops that are differentiated instead.

/// Inside a backward function, returns whether the results must be differentiable.
inline bool creates_graph() { return this_thread.grad; }

/// Makes the node of `output`, if there is one, use `decomposition` for second derivatives. The node saves
/// `kept`. Those tensors are the op's inputs, unless `inputs_from` is given to compute the inputs from them.
void attach_decomposition(const Tensor& output, const Tensors& kept, Decomposition decomposition,
                          Decomposition inputs_from = {});

/// Returns the differentiable gradients of `function(inputs)` with respect to the inputs.
Tensors differentiate(const Decomposition& function, Tensors inputs, const Tensors& output_gradients);

/// Like attach_gradient(), for the library's own functions, whose backward functions depend only on what a
/// trace records. Unless a decomposition is attached later, `backward` must follow Note [Second derivatives].
void attach_fixed_gradient(std::string_view name, std::span<const Tensor> inputs,
                           std::span<const Tensor> outputs, Backward backward);

/// Returns a lower bound on the sequence of every node that is created from now on.
std::uint64_t next_node_sequence();

/// Observes one backward pass. Replicas use it to all-reduce gradients while the pass is still running.
class GradientHook {
 public:
  virtual ~GradientHook() = default;

  /// Returns the gradient that the pass starts from, in place of `gradient`.
  virtual Tensor first_gradient(const Tensor& root, const Tensor& gradient) = 0;
  /// Returns whether the pass adds directly to grad(). That saves memory, but loses grad() if the pass fails.
  virtual bool adds_in_place() const = 0;
  /// Orders the variables: on_complete() gets them from the highest position down. A variable at position 0
  /// is skipped.
  virtual std::int64_t position_of(const Tensor& variable) const = 0;
  /// Called when `gradient` is complete. The pass neither moves nor reads it until finish() returns.
  virtual void on_complete(const Tensor& variable, Tensor& gradient) = 0;
  virtual void finish() = 0;
};

/// Per-thread bookkeeping that backward passes and optimizers share.
struct BackwardLog {
  static BackwardLog& own();

  std::int64_t passes = 0;
  std::uint64_t sequence_at_last_update = 0;
  /// The variables that got a gradient in the last pass, in order of completion. While `keeps_all` is set,
  /// the list covers all passes.
  std::vector<std::weak_ptr<TensorImpl>> variables;
  bool keeps_all = false;
};

/// Attaches `gradient(g)` to a function of one input and one output, and returns the output. It costs nothing
/// if no gradient is needed.
template <class Function>
Tensor note_gradient(std::string_view name, const Tensor& input, Tensor output, Function gradient) {
  if (needs_grad(input)) {
    attach_fixed_gradient(
        name, {&input, 1}, {&output, 1},
        [gradient = std::move(gradient)](const Tensors& g) { return Tensors{gradient(g[0])}; });
  }
  return output;
}

/// Like note_gradient(), but calls `gradient(g, output)`. The saved output supports second derivatives.
template <class Function>
Tensor note_gradient_from_output(std::string_view name, const Tensor& input, Tensor output,
                                 Function gradient) {
  if (!needs_grad(input)) return output;
  const std::shared_ptr<Node> node = add_node(name, {&input, 1}, {&output, 1});
  node->backward = [gradient = std::move(gradient), saved = Saved(output)](const Tensors& g) {
    return Tensors{gradient(g[0], saved.get())};
  };
  return output;
}

}  // namespace tare
