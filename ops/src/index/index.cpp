#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include <numeric>

#include "autograd/node.h"
#include "dispatch/registry.h"
#include "index/op.h"
#include "replica/samples.h"
#include "tensor/lengths.h"
#include "tensor/rows.h"
#include "tensor/subview.h"

namespace tare {
namespace {

Tensor checked_positions(std::string_view op, const Tensor& x, const Tensor& indices, int axis) {
  require_integers(op, "indices", indices.dtype());
  if (x.shape()[axis] == 0 && indices.elements() > 0) {
    fail<IndexError>("{}: axis {} of {} is empty, so no index is in range", op, axis, x.shape());
  }
  return indices.to(int64);
}

/// One position for each element that is read or written along `axis`.
Tensor positions_along(std::string_view op, const Tensor& x, const Tensor& indices, int axis) {
  Shape shape = x.shape();
  bool fits = indices.rank() == x.rank();
  if (fits) shape[axis] = indices.shape()[axis];
  for (int i = 0; fits && i < x.rank(); ++i) fits = indices.shape()[i] == shape[i] || indices.shape()[i] == 1;
  if (!fits) {
    fail<ShapeError>("{}: got indices of {} for {}; off axis {}, their extents must be equal or 1", op,
                     indices.shape(), x.shape(), axis);
  }
  return broadcast_to(checked_positions(op, x, indices, axis), shape);
}

Tensor read(std::string_view op, const Tensor& x, const Tensor& positions, const Indexing& indexing,
            const Shape& result) {
  const Tensor y = dispatch(Gather(op, indexing, result), {x, positions})[0];
  return note_gradient(
      op, x, y, [op, indexing, shape = x.shape(), positions = Saved(positions)](const Tensor& g) {
        const Tensor table = zeros(shape, like(g));
        return dispatch(Scatter(op, indexing, Scatter::Action::add), {table, positions.get(), g}, {table})[0];
      });
}

/// Which of the values of a scatter are still in the table at its end.
Tensor survivors(const Shape& table, const Tensor& positions, int axis) {
  std::vector<std::int64_t> order(positions.shape()[axis]);
  std::iota(order.begin(), order.end(), 0);
  Shape along = positions.shape();
  for (int i = 0; i < along.rank(); ++i) along[i] = i == axis ? along[i] : 1;
  const Tensor turn = Tensor::from(order, along).to(positions.device());
  return take_along_axis(scatter(zeros(table, like(turn)), positions, turn, axis), positions, axis) == turn;
}

Tensor write(std::string_view op, Scatter::Action action, const Tensor& x, const Tensor& indices,
             const Tensor& values, int axis) {
  axis = checked_axis(op, axis, x.shape());
  const Tensor positions = positions_along(op, x, indices, axis);
  const Tensors inputs{x, positions, broadcast_to(values, positions.shape())};
  for (const Tensor& operand : inputs) require_unmixed(op, operand, axis);
  const Indexing indexing{fold(x.shape(), axis, axis + 1), positions.shape()[axis], true};
  const Tensors y = dispatch(Scatter(op, indexing, action), inputs);
  attach_gradient(op, inputs, y, [action, axis, saved = Saved(positions)](const Tensors& g) -> Tensors {
    const Tensor at = saved.get();
    if (action == Scatter::Action::add) return {g[0], {}, take_along_axis(g[0], at, axis)};
    return {scatter(g[0], at, zeros({}, like(g[0])), axis),
            {},
            where(survivors(g[0].shape(), at, axis), take_along_axis(g[0], at, axis), 0)};
  });
  return axis >= 2 ? inherit_lengths(y[0], x) : y[0];
}

class AddRowsAsScatter final : public Kernel {
 public:
  AddRowsAsScatter(const AddRows& op, const Signature& signature) {
    const Indexing indexing{fold(signature.inputs[0].shape, 0, 1), signature.inputs[1].shape[0], false};
    scatter_ = prepare(Scatter(op.name(), indexing, Scatter::Action::add), signature);
    workspace_bytes = scatter_->workspace_bytes;
  }
  void run(const Launch& launch) const override { scatter_->run(launch); }

 private:
  std::shared_ptr<const Kernel> scatter_;
};

const KernelFor<AddRows, AddRowsAsScatter> on_cpu(DeviceType::cpu), on_gpu(DeviceType::cuda);

}  // namespace

Tensor take(const Tensor& x, const Tensor& indices, int axis) {
  axis = checked_axis("take", axis, x.shape());
  require_no_micro_batch("take", x, axis);
  // Every sample would be read at the indices of all.
  if (const SampleAxis own = sample_axis(x); own && own.axis != axis && sample_axis(indices))
    require_unmixed("take", x, own.axis);
  const Shape result =
      join(join(x.shape().slice(0, axis), indices.shape()), x.shape().slice(axis + 1, x.rank()));
  Tensor y = read("take", x, checked_positions("take", x, indices, axis),
                  {fold(x.shape(), axis, axis + 1), indices.elements(), false}, result);
  if (axis >= 2) return inherit_lengths(y, x);
  if (const Tensor lengths = x.lengths(); axis == 0 && indices.rank() == 1 && lengths.defined())
    return attach_lengths(y, take(lengths, indices.to(lengths.device())));
  return axis == 0 ? inherit_lengths(y, indices) : y;
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, int axis) {
  axis = checked_axis("take_along_axis", axis, x.shape());
  require_no_micro_batch("take_along_axis", x, axis);
  const Tensor positions = positions_along("take_along_axis", x, indices, axis);
  Tensor y = read("take_along_axis", x, positions,
                  {fold(x.shape(), axis, axis + 1), positions.shape()[axis], true}, positions.shape());
  return axis >= 2 ? inherit_lengths(y, x) : y;
}

Tensor scatter(const Tensor& x, const Tensor& indices, const Tensor& values, int axis) {
  return write("scatter", Scatter::Action::assign, x, indices, values, axis);
}

Tensor scatter_add(const Tensor& x, const Tensor& indices, const Tensor& values, int axis) {
  return write("scatter_add", Scatter::Action::add, x, indices, values, axis);
}

Tensor one_hot(const Tensor& labels, std::int64_t classes, DType dtype) {
  require_integers("one_hot", "labels", labels.dtype());
  if (classes < 1) fail<ValueError>("one_hot: got {} classes, expected at least 1", classes);
  const Tensor table = zeros(join(labels.shape(), {classes}), {dtype, labels.device()});
  const Indexing indexing{
      .table = {labels.elements(), classes, 1}, .count = 1, .per_element = true, .wraps = false};
  return inherit_lengths(dispatch(Scatter("one_hot", indexing, Scatter::Action::assign),
                                  {table, labels.to(int64), ones(labels.shape(), like(table))}, {table})[0],
                         labels);
}

}  // namespace tare
