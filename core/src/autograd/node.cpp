// Builds the autograd graph.
#include "autograd/node.h"

#include <atomic>

#include "base/fail.h"
#include "tensor/impl.h"
#include "tensor/split.h"
#include "tensor/tracer.h"

namespace tare {
namespace {

std::atomic<std::uint64_t> next_sequence = 0;

/// Wraps the node's backward function, so that under `create_graph` it differentiates `decomposition`
/// instead.
void decompose(Node& node, std::span<const Tensor> kept, Decomposition decomposition,
               Decomposition inputs_from = {}) {
  std::vector<Saved> saved;
  saved.reserve(kept.size());
  for (const Tensor& x : kept) saved.push_back(x.defined() ? Saved(x) : Saved());
  node.is_twice_differentiable = true;
  node.backward = [fused = std::move(node.backward), saved = std::move(saved),
                   decomposition = std::move(decomposition),
                   inputs_from = std::move(inputs_from)](const Tensors& g) {
    if (!creates_graph()) return fused(g);
    Tensors inputs;
    for (const Saved& x : saved) inputs.push_back(x ? x.get() : Tensor());
    return differentiate(decomposition, inputs_from ? inputs_from(inputs) : inputs, g);
  };
}

}  // namespace

std::uint64_t next_node_sequence() { return next_sequence; }

bool needs_grad(const Tensor& x) { return this_thread.grad && x.defined() && x.requires_grad(); }

Edge Edge::to(const Tensor& x) {
  if (!x.defined() || !x.requires_grad()) return {};
  const TensorImpl& impl = TensorImpl::of(x);
  return {impl.node, impl.output, impl.is_variable ? x : Tensor(), x.shape(), x.dtype(), x.device()};
}

// Destroying a long chain of nodes recursively would overflow the stack. So nested destructors only queue
// their input nodes, and the thread's outermost destructor destroys those in a loop.
Node::~Node() {
  auto*& queue = this_thread.dying_nodes;
  std::vector<std::shared_ptr<Node>> own;
  const Scoped outermost(queue, queue != nullptr ? queue : &own);
  for (Edge& edge : inputs) {
    if (edge.node != nullptr) queue->push_back(std::move(edge.node));
  }
  backward = nullptr;  // A user's backward function may also hold tensors, and therefore nodes.
  while (!own.empty()) {
    const std::shared_ptr<Node> dropped = std::move(own.back());
    own.pop_back();
  }
}

void attach_gradient(std::string_view name, std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                     Backward backward, Decomposition decomposition) {
  if (std::ranges::none_of(inputs, needs_grad)) return;
  const std::shared_ptr<Node> node = add_node(name, inputs, outputs, false);
  node->backward = std::move(backward);
  node->is_twice_differentiable = false;
  if (decomposition) decompose(*node, inputs, std::move(decomposition));
}

void attach_fixed_gradient(std::string_view name, std::span<const Tensor> inputs,
                           std::span<const Tensor> outputs, Backward backward) {
  if (std::ranges::any_of(inputs, needs_grad))
    add_node(name, inputs, outputs)->backward = std::move(backward);
}

void attach_gradient(const Op& op, const Tensors& inputs, const Tensors& outputs) {
  const std::shared_ptr<Node> node = add_node(op.name(), inputs, outputs, op.traits().fixed_gradient);
  node->backward = op.gradient(inputs, outputs);
  node->is_twice_differentiable = op.traits().twice_differentiable;
  if (Decomposition decomposition = op.decomposition()) decompose(*node, inputs, std::move(decomposition));
}

void attach_decomposition(const Tensor& output, const Tensors& kept, Decomposition decomposition,
                          Decomposition inputs_from) {
  if (const std::shared_ptr<Node>& node = TensorImpl::of(output).node)
    decompose(*node, kept, std::move(decomposition), std::move(inputs_from));
}

std::shared_ptr<Node> add_node(std::string_view name, std::span<const Tensor> inputs,
                               std::span<const Tensor> outputs, bool is_fixed) {
  std::vector<Edge> edges;
  edges.reserve(inputs.size());
  for (const Tensor& x : inputs) edges.push_back(Edge::to(x));
  return add_node(name, std::move(edges), outputs, is_fixed);
}

std::shared_ptr<Node> add_node(std::string_view name, std::vector<Edge> inputs,
                               std::span<const Tensor> outputs, bool is_fixed) {
  auto node = std::make_shared<Node>();
  node->name = name;
  node->layer = this_thread.owner.layer;
  node->sequence = next_sequence++;
  node->replica = this_replica_id();
  node->outputs = outputs.size();
  node->inputs = std::move(inputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!is_floating(outputs[i].dtype())) continue;
    TensorImpl& impl = TensorImpl::of(outputs[i]);
    if (impl.is_variable)
      fail<GradientError>("{}: an output must be a new tensor, not one of the inputs", name);
    impl.node = node;
    impl.output = static_cast<int>(i);
  }
  if (Tracer* tracer = active_tracer()) tracer->add_node(*node, outputs, is_fixed);
  return node;
}

struct Saved::State {
  std::shared_ptr<Storage> storage;
  TensorSpec spec;
  std::uint64_t version;
  // This is weak to avoid a cycle: a node may save its own output. The saving node's edges keep the nodes of
  // its inputs alive.
  std::weak_ptr<Node> node;
  int output;
  std::weak_ptr<TensorImpl> variable;
};

Saved::Saved(const Tensor& x) {
  const TensorImpl& impl = TensorImpl::of(x);
  state_ =
      std::make_shared<const State>(State{impl.storage, impl.spec, impl.storage->version, impl.node,
                                          impl.output, impl.is_variable ? TensorImpl::pointer(x) : nullptr});
}

Tensor Saved::get() const {
  if (state_ == nullptr) fail<GradientError>("a gradient asked for a tensor that its op did not save");
  if (state_->storage->version != state_->version) {
    fail<GradientError>(
        "a saved {} {} tensor was changed in place after the op used it; change a clone() instead",
        state_->spec.dtype, state_->spec.shape);
  }
  if (auto variable = this_thread.grad ? state_->variable.lock() : nullptr)
    return TensorImpl::handle(std::move(variable));
  Tensor x = TensorImpl::make(state_->storage, state_->spec);
  if (this_thread.grad) {
    TensorImpl::of(x).node = state_->node.lock();
    TensorImpl::of(x).output = state_->output;
  }
  return x;
}

bool Tensor::requires_grad() const {
  const TensorImpl& impl = TensorImpl::of(*this);

  return impl.is_variable || impl.node != nullptr;
}

Tensor Tensor::set_requires_grad(bool required) const {
  TensorImpl& impl = TensorImpl::of(*this);
  if (impl.node != nullptr) {
    fail<GradientError>("set_requires_grad: the tensor is the result of {}; detach() it first",
                        impl.node->name);
  }
  if (required && !is_floating(dtype())) {
    fail<TypeError>("set_requires_grad: got {}, but only floating-point tensors have gradients", dtype());
  }

  if (impl.is_variable == required) return *this;
  if (this_thread.replica != nullptr && impl.maker != this_thread.replica->id) {
    fail<GradientError>(
        "set_requires_grad: all replicas share this host tensor; call it before they run, or on a detach()");
  }
  impl.is_variable = required;
  impl.storage->has_variable = true;
  return *this;
}

Tensor Tensor::grad() const {
  TensorImpl::of(*this).passed_over_at.store(-1, std::memory_order_relaxed);
  return gradient_of(*this);
}

void Tensor::clear_grad() const {
  TensorImpl::of(*this).passed_over_at.store(-1, std::memory_order_relaxed);
  gradient_of(*this) = {};
}

Tensor Tensor::detach() const {
  Tensor detached = alias(*this, spec_of(*this));
  TensorImpl::of(detached).logits = nullptr;
  TensorImpl::of(detached).labels = TensorImpl::of(*this).labels;
  return detached;
}

}  // namespace tare
