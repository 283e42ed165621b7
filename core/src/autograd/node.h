// The graph. A node points to the nodes of its inputs and never the other way, so dropping a result frees its
// graph.
#pragma once

#include <tare/core/autograd.h>
#include <tare/core/precision.h>

#include <optional>
#include <vector>

#include "memory/owner.h"
#include "tensor/subview.h"

namespace tare {

struct Node;

/// Where the gradient of one input goes: to an earlier node, to a variable, or nowhere.
struct Edge {
  std::shared_ptr<Node> node = {};
  int output = 0;
  Tensor variable = {};

  // What that gradient must look like.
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
  PrecisionPolicy precision = current_precision();
  std::size_t outputs = 0;
  std::vector<Edge> inputs;
  /// Of a view of part of its input. The gradient is added to that part, which costs only the part's size.
  std::optional<Range> part;
  Backward backward;  ///< Empty once it has run, unless the graph is retained.
};

/// Nodes that are made from now on have at least this sequence.
std::uint64_t next_node_sequence();

/// Whether the backward function that is running may be called again, and so must spoil nothing that it
/// saved.
bool graph_is_retained();

/// If set, it is handed the tensor of each backward() on this thread, before anything else is done.
using BackwardObserver = std::function<void(const Tensor& loss)>;
const BackwardObserver*& backward_observer();

/// What backward passes and optimizers on this thread know of one another.
struct BackwardLog {
  static BackwardLog& own();

  std::int64_t passes = 0;
  std::uint64_t sequence_at_last_update = 0;
  /// Those that the last pass gave a gradient; or all passes, while `keeps_all` is set.
  std::vector<std::weak_ptr<TensorImpl>> variables;
  bool keeps_all = false;
};

/// attach_gradient() for one input and one output. It costs nothing when no gradient is needed.
template <class Function>
Tensor note_gradient(std::string_view name, const Tensor& input, Tensor output, Function gradient) {
  if (needs_grad(input)) {
    attach_gradient(name, {&input, 1}, {&output, 1},
                    [gradient = std::move(gradient)](const Tensors& g) { return Tensors{gradient(g[0])}; });
  }
  return output;
}

}  // namespace tare
