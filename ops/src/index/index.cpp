// take(), scatter(), one_hot() and their relatives, with their handling of padded and split batches.
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include <numeric>

#include "autograd/node.h"
#include "autograd/rows.h"
#include "autograd/subview.h"
#include "dispatch/registry.h"
#include "index/lookup.h"
#include "index/op.h"
#include "replica/samples.h"
#include "replica/whole_batch.h"
#include "sequence/padding.h"
#include "tensor/axes.h"

namespace tare {
namespace {

Tensor checked_positions(std::string_view op, const Tensor& x, const Tensor& indices, int axis) {
  require_integers(op, "indices", indices.dtype());
  if (x.shape()[axis] == 0 && indices.elements() > 0) {
    fail<IndexError>("{}: axis {} of {} is empty, so no index is in range", op, axis, x.shape());
  }
  return indices.to(int64);
}

/// Checks `indices`, and broadcasts them so that there is one for each element that is read or written.
Tensor positions_along(std::string_view op, const Tensor& x, const Tensor& indices, int axis) {
  Shape shape = x.shape();
  bool fits = indices.rank() == x.rank();
  if (fits) shape[axis] = indices.shape()[axis];
  for (int i = 0; fits && i < x.rank(); ++i) fits = indices.shape()[i] == shape[i] || indices.shape()[i] == 1;
  if (!fits) {
    fail<ShapeError>(
        "{}: got indices of {} for a tensor of {}, expected the same number of axes, and on every axis "
        "except axis {} the tensor's extent or 1",
        op, indices.shape(), x.shape(), axis);
  }
  return broadcast_to(checked_positions(op, x, indices, axis), shape);
}

Tensor read(const Gather& gather, const Tensor& x, const Tensor& positions);

/// Computes the gradient of read(). The gradient of this function is read() again.
Tensor spread(const Gather& gather, const Shape& shape, const Tensor& positions, const Tensor& values) {
  const Tensor table = zeros(shape, like(values));
  dispatch(Scatter(gather.op, gather.indexing, Scatter::Action::add), {table, positions, values}, {table});
  return note_gradient(gather.op, values, table, [gather, positions = Saved(positions)](const Tensor& g) {
    return read(gather, g, positions.get());
  });
}

Tensor read(const Gather& gather, const Tensor& x, const Tensor& positions) {
  const Tensor y = dispatch(gather, {x, positions})[0];
  return note_gradient(gather.op, x, y,
                       [gather, shape = x.shape(), positions = Saved(positions)](const Tensor& g) {
                         return spread(gather, shape, positions.get(), g);
                       });
}

/// Returns whether a reshape has merged a padded axis of `x` with other axes into `axis`. Indices along such
/// an axis are based on the padded length.
bool has_merged_padding(const Tensor& x, int axis) {
  return std::ranges::any_of(padded_axes(x), [&](const PaddedAxis& padded) {
    return padded.time.axis == axis && padded.is_merged(x.shape());
  });
}

/// Resolves negative indices along an axis with merged padding. In a flattened selection, they count from the
/// last element in use.
Tensor from_used_end(std::string_view op, const Tensor& x, const Tensor& positions, int axis) {
  for (const auto& [count, batch, place] : padded_axes(x)) {
    if (count.rank() > 0 || place.axis != axis) continue;
    if (place.extent * place.inner != x.shape()[axis]) refuse_padding(op, x);
    return where(positions < 0, positions + count * place.inner, positions);
  }
  return positions;
}

/// Returns whether `axis` holds the flattened samples of a split batch, and each sample may have its own
/// indices. For indices made by arange(), that shows only when the parts of the batch run, so the pass over
/// the whole batch leaves the decision to them.
bool picks_within_samples(const Tensor& x, const Tensor& positions, int axis) {
  const AxisPlace& samples = labels_of(x).samples;
  if (!is_split() || !Split::active()->looks_across_shards() || samples.axis != axis || samples.inner <= 1 ||
      x.shape()[axis] != samples.extent * samples.inner)
    return false;
  if (labels_of(positions).samples) return true;
  if (are_samples_labelled() && samples.extent > 0 && labels_of(x).shard.total > 1) refuse_mixing("take", x);
  return Split::active()->whole_batch != nullptr && Split::active()->whole_batch->is_noting();
}

/// Takes from the flattened samples of a split batch, as in `take(flatten(logits), arange(batch) * classes +
/// labels)`.
Tensor take_within_samples(const Tensor& x, const Tensor& positions, int axis) {
  const WholeBatch* whole = active_comparison();
  const NotCompared not_compared;
  AxisLabels labels = labels_of(x);
  const AxisPlace samples = std::exchange(labels.samples, {});
  if (!labels_of(positions).samples) return take(relabelled(x, labels), positions, axis);
  const Tensor own =
      positions - (whole != nullptr ? whole->offset_of(Split::active()->shard()) * samples.inner : 0);
  const Tensor rows =
      along(arange(samples.extent, {int64, own.device()}), labels_of(own).samples, own.shape());
  require_none("take",
               "an index of one sample points into another sample, which may be in another part of the split "
               "batch; take from nn::current_replica().gather(x) instead.",
               fill_padding(floor_divide(own, samples.inner) != rows, false));
  return take(relabelled(x, labels), own, axis);
}

/// Returns a mask of the scattered values that no later value with the same index overwrites.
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
  Tensors inputs{masked_along(x, axis, std::nullopt).values, positions,
                 broadcast_to(values, positions.shape())};
  if (action == Scatter::Action::add) {  // Padding adds 0 at index 0, which is always in range.
    const auto [real_positions, real] = masked_along(positions, axis, 0);
    inputs[1] = real_positions;
    inputs[2] = masked_along(inputs[2], axis, 0).values;
    if (real.defined()) inputs[2] = where(real, inputs[2], false);
  }
  Scatter scatter_op(op, {fold(x.shape(), axis, axis + 1), positions.shape()[axis], true}, action);
  scatter_op.of_table = scatter_op.of_positions = AxisMap::kept(x.rank()).set(axis, AxisMap::mixed);
  const Tensors y = dispatch(scatter_op, inputs);
  attach_fixed_gradient(op, inputs, y, [action, axis, saved = Saved(inputs[1])](const Tensors& g) -> Tensors {
    const Tensor at = saved.get();
    if (action == Scatter::Action::add) return {g[0], {}, take_along_axis(g[0], at, axis)};
    return {scatter(g[0], at, zeros({}, like(g[0])), axis),
            {},
            where(survivors(g[0].shape(), at, axis), take_along_axis(g[0], at, axis), 0)};
  });
  return map_axes(op, x, y[0], AxisMap::kept(x.rank()));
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
  const Shape result =
      join(join(x.shape().slice(0, axis), indices.shape()), x.shape().slice(axis + 1, x.rank()));
  const Tensor positions = checked_positions("take", x, indices, axis);
  if (has_merged_padding(x, axis))
    return take(masked_along(x, axis, std::nullopt).values, from_used_end("take", x, positions, axis), axis);
  if (picks_within_samples(x, positions, axis)) return take_within_samples(x, positions, axis);
  if (padding_along("take", x, axis)) {  // A negative index counts from each sequence's own end.
    const Tensor row = along(
        flatten(positions), {axis, indices.elements()},
        join(join(x.shape().slice(0, axis), {indices.elements()}), x.shape().slice(axis + 1, x.rank())));
    const Tensor y = take_along_axis(
        x, indices.rank() == 1 ? map_axes("take", positions, row, AxisMap::kept(1, axis)) : row, axis);
    if (indices.rank() == 0) return squeeze(y, axis);
    return map_axes("take", positions, reshape(y, result), AxisMap::kept(indices.rank(), axis));
  }

  Gather gather("take", {fold(x.shape(), axis, axis + 1), indices.elements(), false}, result);
  for (int other = 0; other < x.rank(); ++other) {
    if (other != axis) gather.of_table.set(other, other < axis ? other : other + indices.rank() - 1);
  }
  gather.of_positions = AxisMap::kept(indices.rank(), axis);
  const auto picks_sequences = [&](const PaddedAxis& padded) {
    return padded.batch.axis == axis && padded.batch.is_whole(x.shape()) && indices.rank() <= 1;
  };
  if (std::ranges::none_of(padded_axes(x), picks_sequences)) return read(gather, x, positions);

  // The chosen sequences keep their lengths, but a scalar index gives one sequence without lengths.
  AxisLabels labels = labels_of(x);
  std::erase_if(labels.padded, picks_sequences);
  Tensor y = read(gather, relabelled(x, labels), positions);
  for (PaddedAxis padded : padded_axes(x)) {
    if (!picks_sequences(padded) || indices.rank() == 0) continue;
    if (!padded.time.is_whole(x.shape())) refuse_padding("take", x);
    padded.batch.extent = indices.elements();
    y = with_padding(y, padded.time.axis, padded, take(padded.lengths, indices.to(padded.lengths.device())));
  }
  return y;
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, int axis) {
  axis = checked_axis("take_along_axis", axis, x.shape());
  if (has_merged_padding(x, axis))
    return take_along_axis(masked_along(x, axis, std::nullopt).values,
                           from_used_end("take_along_axis", x, indices, axis), axis);
  const Tensor positions = positions_along("take_along_axis", x, indices, axis);
  Gather gather("take_along_axis", {fold(x.shape(), axis, axis + 1), positions.shape()[axis], true},
                positions.shape());
  gather.of_positions = AxisMap::kept(x.rank());
  gather.of_table = AxisMap::kept(x.rank()).set(axis, AxisMap::mixed);
  const std::optional<PaddedAxis> padded = padding_along("take_along_axis", x, axis);
  if (!padded) return read(gather, x, positions);
  const Tensor lengths = along(padded->lengths.to(x.device()), padded->batch, x.shape());
  const Tensor own = where(positions < 0, positions + lengths, positions);
  const Tensor y = read(gather, masked_along(x, axis, std::nullopt).values, own);
  const Tensor is_inside = logical_and(own >= 0, own < lengths);
  if (padded->is_count())
    require_none("take", "an index is beyond the rows of a selection.",
                 fill_padding(logical_not(is_inside), false));
  return where(is_inside, y, false);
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
  {
    const AxesIgnored axes_ignored;
    dispatch(Scatter("one_hot", indexing, Scatter::Action::assign),
             {table, labels.to(int64), ones(labels.shape(), like(table))}, {table});
  }
  return map_axes("one_hot", labels, table, AxisMap::kept(labels.rank()));
}

}  // namespace tare
