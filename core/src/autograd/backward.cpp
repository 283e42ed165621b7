// The backward pass. Nodes run from newest to oldest, so each node has received all its gradients before it
// runs. The fixed order also makes the rounding reproducible. A variable's grad() changes only after the
// whole pass has succeeded.
#include <algorithm>
#include <deque>
#include <map>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "autograd/accumulate.h"
#include "autograd/node.h"
#include "autograd/rows.h"
#include "autograd/scale.h"
#include "base/fail.h"
#include "dispatch/elementwise.h"
#include "tensor/axes.h"
#include "tensor/impl.h"
#include "tensor/precision.h"
#include "tensor/split.h"

namespace tare {
namespace {

/// If `x` holds the samples of a split batch, labels `gradient` as holding the same samples.
Tensor laid_out_like(Tensor gradient, const Tensor& x) {
  if (!TensorImpl::of(x).storage->is_from_shard) return gradient;
  TensorImpl::of(gradient).storage->is_from_shard = true;
  return with_labels(std::move(gradient), {labels_of(x).samples, labels_of(x).shard});
}

/// Returns an alias of `x` without axis labels. If `x` needs a gradient, the alias gets its own node.
Tensor new_handle(const Tensor& x) { return note_gradient("grad", x, alias(x, spec_of(x)), std::identity()); }

std::unique_ptr<GradientHook> new_hook() {
  return this_thread.split != nullptr ? this_thread.split->start_backward() : nullptr;
}

/// Returns `gradient` multiplied or divided by the loss scale, if there is one.
Tensor rescaled(const Tensor& gradient, std::string_view function, const GradientScale* scale) {
  if (scale == nullptr) return gradient;
  const Elementwise op("loss_scale", function, gradient.dtype(), gradient.shape(), gradient.dtype());
  const Tensor values = dispatch(op, {gradient, scale->factor.to(gradient.device())})[0];
  return is_sparse(gradient) ? sparse_gradient(values, gradient_rows(gradient)) : values;
}

/// Identifies the tensor that an edge leads to.
using Destination = std::tuple<const Node*, int, const void*>;
Destination destination_of(const Edge& edge) {
  return {edge.node.get(), edge.output, TensorImpl::identity(edge.variable)};
}

/// The tensors at which a walk stops, and the gradients that have reached them.
using Ends = std::map<Destination, Tensor>;

/// Returns the nodes that are reachable from `root` and have a sequence of at least `oldest`, oldest first.
std::map<std::uint64_t, const Node*> nodes_from(const Node* root, std::uint64_t oldest = 0) {
  std::map<std::uint64_t, const Node*> nodes;
  for (std::vector<const Node*> open{root}; !open.empty();) {
    const Node* node = open.back();
    open.pop_back();
    if (node == nullptr || node->sequence < oldest || !nodes.emplace(node->sequence, node).second) continue;
    for (const Edge& edge : node->inputs) open.push_back(edge.node.get());
  }
  return nodes;
}

/// Returns the nodes through which a gradient flows from `root` to one of `ends`.
std::unordered_set<const Node*> nodes_above(const Ends& ends, const Node* root) {
  std::unordered_set<const Node*> above;
  const auto matters = [&](const Edge& edge) {
    return above.contains(edge.node.get()) || ends.contains(destination_of(edge));
  };
  std::uint64_t oldest = UINT64_MAX;
  for (const auto& [end, gradient] : ends) {
    const Node* node = std::get<const Node*>(end);
    oldest = std::min(oldest, node != nullptr ? node->sequence : 0);
  }
  for (const auto& [sequence, node] : nodes_from(root, oldest)) {
    if (std::ranges::any_of(node->inputs, matters)) above.insert(node);
  }
  return above;
}

/// A variable that a hook waits for. Its gradient is complete once the walk has passed its oldest user.
struct Awaited {
  Tensor variable;
  std::uint64_t oldest_user;
};

/// Returns the variables below `root` that `hook` waits for, keyed by GradientHook::position_of().
std::map<std::int64_t, Awaited> awaited_below(const Edge& root, const GradientHook& hook) {
  std::map<std::int64_t, Awaited> found;
  const auto note = [&](const Edge& edge, std::uint64_t user) {
    if (const std::int64_t position = edge.variable.defined() ? hook.position_of(edge.variable) : 0)
      found.try_emplace(position, Awaited{edge.variable, user});
  };
  note(root, 0);
  for (const auto& [sequence, node] : nodes_from(root.node.get())) {
    for (const Edge& edge : node->inputs) note(edge, sequence);
  }
  return found;
}

/// One backward pass over the graph.
class BackwardPass {
 public:
  BackwardPass(Tensor output, const GradOptions& options, std::unique_ptr<GradientHook> hook)
      : output_(std::move(output)),
        retaining_(this_thread.retains_graph, options.retain_graph || options.create_graph),
        grad_(this_thread.grad, options.create_graph),
        hook_(std::move(hook)) {}

  /// Implements backward(): adds the gradients to each variable's grad().
  void into_variables(const Edge& root, const Tensor& gradient) {
    if (hook_ != nullptr) awaited_ = awaited_below(root, *hook_);
    run("backward", root, gradient);
    if (hook_ != nullptr) hook_->finish();
    BackwardLog& log = BackwardLog::own();
    ++log.passes;
    if (!log.keeps_all) log.variables.clear();
    std::ranges::sort(collected_, {}, &Collected::last_delivery);
    for (auto& [variable, sum, last_delivery] : collected_) {
      log.variables.emplace_back(TensorImpl::pointer(variable));
      Tensor& grad = gradient_of(variable);
      if (grad.defined() && !is_sparse(grad) && !is_sparse(sum)) {
        dispatch(addition(grad), {grad, sum}, {grad});
      } else {
        grad = grad.defined() ? add_sparse(grad, sum) : laid_out_like(sum, variable);
      }
    }
  }

  /// Implements grad(): returns the gradients that reach `ends`.
  Tensors as_far_as(const std::vector<Edge>& ends, const Edge& root, const Tensor& gradient) {
    scale_ = nullptr;  // grad() is not loss-scaled, since no optimizer would check it for overflow.
    for (const Edge& end : ends) ends_.try_emplace(destination_of(end));
    wanted_ = nodes_above(ends_, root.node.get());
    run("grad", root, gradient);
    Tensors gradients;
    for (const Edge& end : ends) gradients.push_back(ends_.at(destination_of(end)));
    return gradients;
  }

 private:
  struct Waiting {
    std::shared_ptr<Node> node;
    Tensors gradients;
  };
  struct Collected {
    Tensor variable, gradient;
    std::size_t last_delivery = 0;
  };

  void run(std::string_view call, const Edge& root, const Tensor& gradient) {
    Tensor own = new_handle(gradient);
    if (hook_ != nullptr) own = hook_->first_gradient(output_, own);
    deliver(call, root, rescaled(own, "Multiply", scale_));
    for (report_complete(); !waiting_.empty(); report_complete()) {
      Waiting next = std::move(waiting_.extract(std::prev(waiting_.end())).mapped());
      visit(*next.node, std::move(next.gradients));
    }
  }

  void report_complete() {
    while (!awaited_.empty()) {
      const auto& [variable, oldest_user] = awaited_.rbegin()->second;
      if (!waiting_.empty() && waiting_.rbegin()->first >= oldest_user) return;
      if (const auto place = index_of_.find(&TensorImpl::of(variable)); place != index_of_.end())
        hook_->on_complete(variable, collected_[place->second].gradient);
      awaited_.erase(std::prev(awaited_.end()));
    }
  }

  void deliver(std::string_view from, const Edge& edge, Tensor gradient, const Node* node = nullptr) {
    if (!edge || !gradient.defined()) return;
    const bool part = node != nullptr && node->part;
    if (are_mixed(gradient.dtype(), edge.dtype)) gradient = gradient.to(edge.dtype);
    if ((gradient.shape() != edge.shape && !is_sparse(gradient) && !part) || gradient.dtype() != edge.dtype ||
        gradient.device() != edge.device) {
      fail<GradientError>("{}: got a gradient of {} {} on {} for a tensor of {} {} on {}", from,
                          gradient.dtype(), gradient.shape(), gradient.device(), edge.dtype, edge.shape,
                          edge.device);
    }
    if (const auto end = ends_.find(destination_of(edge)); end != ends_.end())
      accumulate(end->second, gradient, edge, node);
    if (wanted_ && !wanted_->contains(edge.node.get())) return;
    if (edge.node != nullptr) {
      Waiting& waiting = waiting_[edge.node->sequence];
      waiting.node = edge.node;
      waiting.gradients.resize(edge.node->outputs);
      accumulate(waiting.gradients[edge.output], std::move(gradient), edge, node);
    } else if (edge.variable.requires_grad()) {
      const auto [place, is_new] = index_of_.try_emplace(&TensorImpl::of(edge.variable), collected_.size());
      const bool goes_on = is_new && hook_ != nullptr && hook_->adds_in_place();
      if (is_new)
        collected_.push_back(
            {edge.variable, goes_on ? std::exchange(gradient_of(edge.variable), {}) : Tensor()});
      collected_[place->second].last_delivery = ++deliveries_;
      Tensor& total = collected_[place->second].gradient;
      gradient = rescaled(gradient, "Divide", scale_);
      accumulate(total, std::move(gradient), edge, node);
      // A variable's gradient must not share memory, so that it is contiguous and safe to change in place.
      if (!is_sparse(total) && !TensorImpl::is_sole_owner(total)) total = total.clone();
    }
  }

  void visit(Node& node, Tensors output_gradients) {
    const OwnerScope owner(node.layer, memory::Kind::gradient);
    const PrecisionScope precision(node.precision);
    if (node.replica != this_replica_id())
      fail<GradientError>(
          "backward: {} ran on a replica, so only that one can differentiate it, inside run()", node.name);
    if (!node.backward) {
      // If the weights have been updated since, retain_graph would not help, so it is not suggested.
      const bool is_of_earlier_step = node.sequence < BackwardLog::own().sequence_at_last_update;
      fail<GradientError>(
          "backward: the gradient reaches {}, whose saved tensors an earlier pass has freed; detach() any "
          "tensor that is carried over from an earlier step, such as a recurrent state{}",
          node.name,
          is_of_earlier_step
              ? ""
              : ", or to differentiate one graph twice, give the first pass {.retain_graph = true}");
    }
    if (creates_graph() && !node.is_twice_differentiable) {
      fail<GradientError>(
          "grad: {} has no second derivative; give it a decomposition, or if its gradient is written in "
          "differentiable ops, set twice_differentiable in its traits",
          node.name);
    }
    Tensors gradients = call(node, output_gradients);
    output_gradients.clear();
    if (!this_thread.retains_graph) node.backward = nullptr;
    if (gradients.size() != node.inputs.size()) {
      fail<GradientError>("{}: got {} gradients for {} inputs", node.name, gradients.size(),
                          node.inputs.size());
    }
    for (std::size_t i = 0; i < gradients.size(); ++i)
      deliver(node.name, node.inputs[i], std::move(gradients[i]), &node);
  }

  static Tensors call(const Node& node, const Tensors& output_gradients) {
    try {
      return node.backward(output_gradients);
    } catch (const GradientError& error) {
      const OwnerScope already_named(nullptr, memory::Kind::gradient);
      fail<GradientError>("backward of {}: {}", node.name, error.what());
    }
  }

  Tensor output_;
  Scoped<bool> in_backward_{this_thread.in_backward, true};
  AxesIgnored axes_ignored_;
  Scoped<bool> retaining_;
  const GradientScale* scale_ = this_thread.gradient_scale;
  Scoped<const GradientScale*> scaled_once_{this_thread.gradient_scale, nullptr};  // Passes may be nested.
  Scoped<bool> grad_;
  OwnerScope owner_{memory::Kind::gradient};
  std::map<std::uint64_t, Waiting> waiting_;
  std::deque<Collected> collected_;
  std::size_t deliveries_ = 0;
  std::unordered_map<const TensorImpl*, std::size_t> index_of_;
  std::map<std::int64_t, Awaited> awaited_;
  std::unique_ptr<GradientHook> hook_;
  // Used only by as_far_as().
  std::optional<std::unordered_set<const Node*>> wanted_;
  Ends ends_;
};

Edge root_at(std::string_view call, const Tensor& x) {
  if (!x.requires_grad()) {
    fail<GradientError>(
        "{}: the tensor does not depend on any tensor that requires a gradient, or was made under NoGrad; a "
        "model that calls grad() in evaluation needs an EnableGrad",
        call);
  }
  return Edge::to(x);
}

Tensor one_for(std::string_view call, const Tensor& x) {
  if (x.elements() != 1) {
    fail<ShapeError>(
        "{}: got the shape {}, expected one element; reduce it with sum or mean, or pass its gradient", call,
        x.shape());
  }
  return ones(x.shape(), like(x));
}

Tensors gradients_of(const Tensor& output, const Tensors& inputs, const GradOptions& options) {
  const Edge root = root_at("grad", output);
  std::vector<Edge> ends;
  for (const Tensor& x : inputs) {
    if (!x.requires_grad()) {
      fail<GradientError>(
          "grad: input {} does not require a gradient; call set_requires_grad() before using it",
          ends.size());
    }
    if (const auto& logits = TensorImpl::of(x).logits; logits != nullptr && logits->is_in_graph) {
      fail<GradientError>(
          "grad: input {} holds probabilities, but a loss used their logits directly for precision, so the "
          "gradient bypasses them; ask for the gradient of the logits, or give the loss a clone()",
          ends.size());
    }
    ends.push_back(Edge::to(x));
  }
  const Tensor start = options.output_gradient.defined() ? options.output_gradient : one_for("grad", output);
  Tensors gradients = BackwardPass(output, options, new_hook()).as_far_as(ends, root, start);
  const Scoped in_backward(this_thread.in_backward, true);
  const AxesIgnored axes_ignored;
  const Scoped graph(this_thread.grad, options.create_graph);
  const std::unique_ptr<GradientHook> hook = new_hook();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Tensor& g = gradients[i];
    if (!g.defined() || is_sparse(g)) {
      const Tensor none = zeros(inputs[i].shape(), like(inputs[i]));
      g = g.defined() ? add_sparse(none, g) : none;
    }
    if (!TensorImpl::is_sole_owner(g)) g = g.clone();
    // A constant gradient gets a node too, so that every replica can differentiate it in the same way.
    if (options.create_graph && !g.requires_grad())
      attach_fixed_gradient("grad", {&output, 1}, {&g, 1}, [](const Tensors&) { return Tensors(1); });
    if (hook == nullptr) continue;
    if (hook->position_of(inputs[i]) != 0 && !options.create_graph) {
      hook->on_complete(inputs[i], g);
    } else {
      g = laid_out_like(this_thread.split->whole_gradient(output, inputs[i], g), inputs[i]);
    }
  }
  if (hook != nullptr) hook->finish();
  for (std::size_t i = 0; i < inputs.size(); ++i) {  // A gradient has the padding of its input.
    AxisLabels labels = labels_of(gradients[i]);
    labels.padded = labels_of(inputs[i]).padded;
    with_labels(gradients[i], std::move(labels));
  }
  return gradients;
}

}  // namespace

BackwardLog& BackwardLog::own() {
  thread_local BackwardLog log;
  return log;
}

void Tensor::backward(const BackwardOptions& options) const { backward(one_for("backward", *this), options); }

void Tensor::backward(const Tensor& gradient, const BackwardOptions& options) const {
  if (this_thread.backward_observer != nullptr) (*this_thread.backward_observer)(*this);
  const Edge root = root_at("backward", *this);
  BackwardPass(*this, {.retain_graph = options.retain_graph}, new_hook()).into_variables(root, gradient);
}

Tensors differentiate(const Decomposition& function, Tensors inputs, const Tensors& output_gradients) {
  // One input may be computed from another, or two may be the same tensor. New handles give the walk a
  // separate end for each.
  std::vector<Edge> ends;
  for (Tensor& x : inputs) {
    if (x.defined()) x = new_handle(x);
    if (needs_grad(x)) ends.push_back(Edge::to(x));
  }
  const Tensors outputs = function(inputs);
  Tensors gradients(inputs.size());
  if (outputs.empty() || outputs.size() > output_gradients.size())
    fail<GradientError>("the op's decomposition returned {} outputs, expected 1 to {}", outputs.size(),
                        output_gradients.size());

  // A walk has one root, so this node hands each output its gradient.
  Tensors starts = output_gradients;
  starts.resize(outputs.size());
  const Tensor root = empty({0}, {.device = Device::cpu()});
  attach_fixed_gradient("its decomposition", outputs, {&root, 1}, [&](const Tensors&) { return starts; });
  if (!root.requires_grad()) return gradients;
  const Tensors found =
      BackwardPass(root, {.create_graph = true}, nullptr).as_far_as(ends, Edge::to(root), root.detach());
  for (std::size_t i = 0, next = 0; i < inputs.size(); ++i) {
    if (needs_grad(inputs[i])) gradients[i] = found[next++];
  }
  return gradients;
}

Tensors grad(const Tensor& output, const Tensors& inputs, const GradOptions& options) {
  Tensors gradients = gradients_of(output, inputs, options);
  if (options.create_graph) return gradients;
  // Attach a node that throws. Otherwise a gradient penalty would be a constant, and silently train nothing.
  attach_fixed_gradient("grad", {&output, 1}, gradients, [](const Tensors&) -> Tensors {
    fail<GradientError>(
        "for a second derivative, give grad() {{.create_graph = true}}; or detach() its result to use it as "
        "a constant");
  });
  return gradients;
}

}  // namespace tare
