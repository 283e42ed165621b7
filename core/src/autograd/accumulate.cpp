#include "autograd/accumulate.h"

#include "autograd/rows.h"
#include "tensor/impl.h"

namespace tare {
namespace {

void add_whole(Tensor& total, Tensor part) {
  if (!total.defined()) {
    total = std::move(part);
  } else if (is_sparse(total) || is_sparse(part)) {
    total = add_sparse(total, part);
  } else {
    if (!TensorImpl::is_sole_owner(total)) std::swap(total, part);
    const Tensors into = TensorImpl::is_sole_owner(total) ? Tensors{total} : Tensors{};
    total = dispatch(addition(total), {total, part}, into)[0];
  }
}

void add_values(Tensor& total, Tensor part, const Edge& edge, const Node* from) {
  const bool adds_rows = from != nullptr && from->adds_rows && is_sparse(part);
  if (!adds_rows && (from == nullptr || !from->part)) return add_whole(total, std::move(part));
  const auto add_rows = [&](const Tensor& to) { dispatch(AddRows(), {to, gradient_rows(part), part}, {to}); };
  if (!total.defined() || is_sparse(total)) {
    Tensor whole = zeros(edge.shape, like(part));
    adds_rows ? add_rows(whole) : void(subview("backward", whole, *from->part).copy_from(part));
    return add_whole(total, std::move(whole));
  }
  if (!TensorImpl::is_sole_owner(total)) total = total.clone();
  if (adds_rows) return add_rows(total);
  const Tensor place = subview("backward", total, *from->part);
  dispatch(addition(place), {place, part}, {place});
}

}  // namespace

void accumulate(Tensor& total, Tensor part, const Edge& edge, const Node* from) {
  const std::optional<Range> range = from != nullptr ? from->part : std::nullopt;
  const bool is_a_sum = total.defined() || range;
  if (!is_a_sum || !(needs_grad(total) || needs_grad(part)))
    return add_values(total, std::move(part), edge, from);

  // Differentiating a sum needs neither term's values, so even a differentiable sum may overwrite them.
  std::vector<Edge> terms{Edge::to(total), Edge::to(part)};
  {
    const NoGrad no_grad;
    add_values(total, std::move(part), edge, from);
  }
  add_node("accumulate", std::move(terms), {&total, 1})->backward = [range](const Tensors& g) {
    return Tensors{g[0], range ? subview("accumulate", g[0], *range) : g[0]};
  };
}

}  // namespace tare
