// Building the graph.
#include "autograd/node.h"

#include <atomic>

#include "dispatch/mode.h"
#include "program/recorder.h"
#include "replica/context.h"
#include "runtime/fail.h"
#include "tensor/impl.h"

namespace tare {
namespace {

std::atomic<std::uint64_t> next_sequence = 0;

}  // namespace

std::uint64_t next_node_sequence() { return next_sequence; }

NoGrad::NoGrad() : was_enabled_(std::exchange(grad_enabled(), false)) {}
NoGrad::~NoGrad() { grad_enabled() = was_enabled_; }

bool needs_grad(const Tensor& x) { return grad_enabled() && x.defined() && x.requires_grad(); }

Edge Edge::to(const Tensor& x) {
  if (!x.defined() || !x.requires_grad()) return {};
  const TensorImpl& impl = TensorImpl::of(x);
  return {impl.node, impl.output, impl.is_variable ? x : Tensor(), x.shape(), x.dtype(), x.device()};
}

// Left to shared_ptr, a long chain of nodes would be destroyed by recursion, and overflow the stack. The
// outermost destructor on the thread does the work instead, and the others only hand it their inputs.
Node::~Node() {
  thread_local std::vector<std::shared_ptr<Node>>* queue = nullptr;
  std::vector<std::shared_ptr<Node>> own;
  const Scoped outermost(queue, queue != nullptr ? queue : &own);
  for (Edge& edge : inputs) {
    if (edge.node != nullptr) queue->push_back(std::move(edge.node));
  }
  backward = nullptr;  // A user's function may hold tensors, and so nodes, too.
  while (!own.empty()) {
    const std::shared_ptr<Node> dropped = std::move(own.back());
    own.pop_back();
  }
}

void attach_gradient(std::string_view name, std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                     Backward backward) {
  if (std::ranges::none_of(inputs, needs_grad)) return;
  const auto node = std::make_shared<Node>();
  node->name = name;
  node->layer = current_owner().layer;
  node->sequence = next_sequence++;
  node->replica = this_replica_id();
  node->outputs = outputs.size();
  node->backward = std::move(backward);
  node->inputs.reserve(inputs.size());
  for (const Tensor& x : inputs) node->inputs.push_back(Edge::to(x));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!is_floating(outputs[i].dtype())) continue;
    TensorImpl& impl = TensorImpl::of(outputs[i]);
    if (impl.is_variable)
      fail<GradientError>("{}: an output must be a new tensor, not one of the inputs", name);
    impl.node = node;
    impl.output = static_cast<int>(i);
  }
}

struct Saved::State {
  std::shared_ptr<Storage> storage;
  TensorSpec spec;
  std::uint64_t version;
};

Saved::Saved(const Tensor& x) {
  const TensorImpl& impl = TensorImpl::of(x);
  state_ = std::make_shared<const State>(State{impl.storage, impl.spec, impl.storage->version});
}

Tensor Saved::get() const {
  if (state_ == nullptr) fail<GradientError>("a gradient asked for a tensor that its op did not save");
  if (state_->storage->version != state_->version) {
    fail<GradientError>(
        "a saved {} {} tensor was changed in place after the op used it; change a clone() instead",
        state_->spec.dtype, state_->spec.shape);
  }
  return TensorImpl::make(state_->storage, state_->spec);
}

bool Tensor::requires_grad() const {
  const TensorImpl& impl = TensorImpl::of(*this);
  if (Recorder* recorder = Recorder::active()) recorder->watch(*this);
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
  if (Recorder* recorder = Recorder::active()) recorder->watch(*this);
  if (impl.is_variable == required) return *this;
  if (this_replica != nullptr && impl.maker != this_replica->id()) {
    fail<GradientError>(
        "set_requires_grad: all replicas share this host tensor; call it before they run, or on a detach()");
  }
  impl.is_variable = required;
  impl.storage->has_variable = true;
  return *this;
}

Tensor Tensor::grad() const {
  if (Recorder* recorder = Recorder::active()) recorder->watch_gradient(*this, Recorder::Access::reads);
  TensorImpl& impl = TensorImpl::of(*this);
  impl.passed_over_at.store(-1, std::memory_order_relaxed);
  return impl.grad;
}

void Tensor::clear_grad() const {
  if (Recorder* recorder = Recorder::active()) recorder->watch_gradient(*this, Recorder::Access::replaces);
  TensorImpl& impl = TensorImpl::of(*this);
  impl.passed_over_at.store(-1, std::memory_order_relaxed);
  impl.grad = {};
}

Tensor Tensor::detach() const {
  Tensor view = alias(*this, spec_of(*this));
  TensorImpl::of(view).logits = nullptr;
  return view;
}

}  // namespace tare
