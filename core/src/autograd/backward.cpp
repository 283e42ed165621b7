// Walking the graph. Nodes run from the newest to the oldest, so each has all its gradients when its turn
// comes, and the order, and with it the rounding, is always the same. Variables change only when the whole
// walk succeeded.
#include <map>
#include <unordered_map>

#include "autograd/node.h"
#include "runtime/fail.h"
#include "tensor/elementwise.h"
#include "tensor/impl.h"

namespace tare {
namespace {

Elementwise addition(const Tensor& x) { return {"accumulate", "Add", x.dtype(), x.shape(), x.dtype()}; }

void accumulate(Tensor& total, Tensor part) {
  if (!total.defined()) {
    total = std::move(part);
    return;
  }
  if (!TensorImpl::is_sole_owner(total)) std::swap(total, part);
  const Tensors into = TensorImpl::is_sole_owner(total) ? Tensors{total} : Tensors{};
  total = dispatch(addition(total), {total, part}, into)[0];
}

class Walk {
 public:
  explicit Walk(const BackwardOptions& options) : options_(options) {}

  void deliver(std::string_view from, const Edge& edge, Tensor gradient) {
    if (!edge || !gradient.defined()) return;
    if (gradient.shape() != edge.shape || gradient.dtype() != edge.dtype ||
        gradient.device() != edge.device) {
      fail<GradientError>("{}: got a gradient of {} {} on {} for a tensor of {} {} on {}", from,
                          gradient.dtype(), gradient.shape(), gradient.device(), edge.dtype, edge.shape,
                          edge.device);
    }
    if (edge.node != nullptr) {
      Waiting& waiting = waiting_[edge.node->sequence];
      waiting.node = edge.node;
      waiting.gradients.resize(edge.node->outputs);
      accumulate(waiting.gradients[edge.output], std::move(gradient));
    } else if (edge.variable.requires_grad()) {
      const auto [place, is_new] = index_of_.try_emplace(&TensorImpl::of(edge.variable), collected_.size());
      if (is_new) collected_.push_back({edge.variable, {}});
      Tensor& total = collected_[place->second].gradient;
      accumulate(total, std::move(gradient));
      // A variable's gradient is its own: contiguous, and safe to change in place.
      if (!TensorImpl::is_sole_owner(total)) total = total.clone();
    }
  }

  void finish() {
    while (!waiting_.empty()) {
      Waiting next = std::move(waiting_.extract(std::prev(waiting_.end())).mapped());
      visit(*next.node, std::move(next.gradients));
    }
    for (const auto& [variable, gradient] : collected_) {
      if (const Tensor grad = variable.grad(); grad.defined()) {
        dispatch(addition(grad), {grad, gradient}, {grad});
      } else {
        TensorImpl::of(variable).grad = gradient;
      }
    }
  }

 private:
  struct Waiting {
    std::shared_ptr<Node> node;
    Tensors gradients;
  };
  struct Collected {
    Tensor variable, gradient;
  };

  void visit(Node& node, Tensors output_gradients) {
    const OwnerScope owner(node.layer, memory::Kind::gradient);
    if (!node.backward) {
      fail<GradientError>(
          "backward: an earlier pass freed what {} had saved; give that pass {{.retain_graph = true}}",
          node.name);
    }
    Tensors gradients = run(node, output_gradients);
    output_gradients.clear();
    if (!options_.retain_graph) node.backward = nullptr;
    if (gradients.size() != node.inputs.size()) {
      fail<GradientError>("{}: got {} gradients for {} inputs", node.name, gradients.size(),
                          node.inputs.size());
    }
    for (std::size_t i = 0; i < gradients.size(); ++i)
      deliver(node.name, node.inputs[i], std::move(gradients[i]));
  }

  static Tensors run(const Node& node, const Tensors& output_gradients) {
    try {
      return node.backward(output_gradients);
    } catch (const GradientError& error) {
      const OwnerScope already_named(nullptr, memory::Kind::gradient);
      fail<GradientError>("backward of {}: {}", node.name, error.what());
    }
  }

  BackwardOptions options_;
  std::map<std::uint64_t, Waiting> waiting_;
  std::vector<Collected> collected_;
  std::unordered_map<const TensorImpl*, std::size_t> index_of_;
};

}  // namespace

void Tensor::backward(const BackwardOptions& options) const {
  if (elements() != 1) {
    fail<ShapeError>("backward: got the shape {}, expected one element; reduce it, or pass its gradient",
                     shape());
  }
  backward(ones(shape(), like(*this)), options);
}

void Tensor::backward(const Tensor& gradient, const BackwardOptions& options) const {
  if (!requires_grad()) {
    fail<GradientError>(
        "backward: the tensor depends on none that requires a gradient, or was made under NoGrad");
  }
  const Edge root = Edge::to(*this);
  const NoGrad no_grad;
  const OwnerScope owner(memory::Kind::gradient);
  Walk walk(options);
  walk.deliver("backward", root, gradient.detach());
  walk.finish();
}

}  // namespace tare
