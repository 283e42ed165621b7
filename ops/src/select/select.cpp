#include "select/select.h"

#include <tare/ops/assemble.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/reduce.h>
#include <tare/ops/select.h>
#include <tare/ops/view.h>

#include "dispatch/elementwise.h"
#include "dispatch/registry.h"
#include "replica/samples.h"
#include "select/steps.h"
#include "sequence/padding.h"
#include "tasks/cpu.h"
#include "tensor/counts.h"

namespace tare {
namespace {

const TasksOnCpu<Compaction, CountComparison> selection_kernels;

class CountCheckAsTask final : public Kernel {
 public:
  CountCheckAsTask(const CountCheck& /*op*/, const Signature& signature)
      : task_(prepare(PerTask(CountComparison()), signature)) {}

  void run(const Launch& launch) const override { task_->run(launch); }

 private:
  std::shared_ptr<const Kernel> task_;
};

const KernelFor<CountCheck, CountCheckAsTask> check_on_cpu(DeviceType::cpu), check_on_gpu(DeviceType::cuda);

/// Returns whether shapes may depend on values here. They may not in a trace, or in a split batch, where all
/// replicas must run the same ops on shapes that depend only on their samples.
bool knows_sizes() { return current_mode() == Mode::eager && !is_split(); }

/// Returns the positions where `mask` is true, up to `most` of them. It waits for the device to learn their
/// number.
Tensor all_true_positions(const Tensor& mask, std::int64_t most) {
  const AxesIgnored axes_ignored;
  return true_positions(expand_dims(mask, 0), std::min(sum(mask).item<std::int64_t>(), most)).positions[0];
}

/// Returns `mask` flattened, and set to false in its own padding and in the padding of `x`.
Tensor outside_padding(const Tensor& mask, const Tensor& x) {
  const AxesIgnored axes_ignored;
  Tensor all = mask;
  for (const Tensor& real : {real_positions(mask), real_positions(x)}) {
    if (real.defined()) all = logical_and(all, reshape(real, real.shape().slice(0, mask.rank())));
  }
  return flatten(all);
}

}  // namespace

TruePositions true_positions(const Tensor& mask, std::int64_t capacity) {
  const AxesIgnored axes_ignored;
  const std::int64_t rows = mask.shape()[0];
  const Tensor positions = zeros({rows, capacity}, {int64, mask.device()});
  dispatch(PerTask(Compaction{{}, rows, mask.shape()[1], capacity}), {cumsum(mask, 1), positions},
           {positions});
  const Tensor counts = minimum(sum(mask, 1), capacity);
  // Positions increase along a row, so this replaces only the unset entries by the first position.
  return {maximum(positions, slice(positions, 1, {.stop = 1})), counts};
}

// Unused rows repeat a real row, so that whatever is computed from them is as finite as the real results.
// Otherwise 0 times infinity could put NaN into the gradients of weights. If no row is selected,
// floating-point rows are filled with 1, the value least likely to give an infinity.
Tensor selected(const Tensor& x, const Tensor& mask, std::int64_t most, std::int64_t spare) {
  const AxesIgnored axes_ignored;
  if (knows_sizes()) return take(x, all_true_positions(mask, most));
  const std::int64_t capacity = mask.elements() > 0 ? std::min(most, mask.elements() + spare) : 0;
  const auto [positions, counts] = true_positions(expand_dims(mask, 0), capacity);
  const Tensor count = counts[0];
  return with_padding(where(count > 0, take(x, positions[0]), is_floating(x.dtype())), 0, {}, count);
}

Tensor used_rows(const Tensor& x) {
  AxisLabels labels = labels_of(x);
  std::erase_if(labels.padded,
                [](const PaddedAxis& padded) { return !padded.is_count() || padded.time.axis != 0; });
  const Tensor real = real_positions(with_labels(x.detach(), std::move(labels)));
  return real.defined() ? flatten(real) : real;
}

Tensor at_true_size(const Tensor& x) {
  const auto counted = std::ranges::find_if(labels_of(x).padded, &PaddedAxis::is_count);
  if (counted == labels_of(x).padded.end() || !knows_sizes()) return x;
  const int axis = counted->time.axis;
  const Tensor real =
      along(arange(counted->time.extent, {int64, x.device()}) < counted->lengths.to(x.device()),
            counted->time, x.shape());
  AxisLabels rest = labels_of(x);
  rest.padded.erase(rest.padded.begin() + (counted - labels_of(x).padded.begin()));
  return at_true_size(
      take(relabelled(x, std::move(rest)), all_true_positions(flatten(real), INT64_MAX), axis));
}

Tensor boolean_mask(const Tensor& x, const Tensor& mask) {
  if (mask.dtype() != boolean)
    fail<TypeError>("boolean_mask: got a mask of {}, expected bool; compare it, as in mask != 0",
                    mask.dtype());
  const int rank = mask.rank();
  if (rank > x.rank() || mask.shape() != x.shape().slice(0, rank))
    fail<ShapeError>(
        "boolean_mask: got a mask of {} for a tensor of {}, expected the shape of the tensor's leading axes",
        mask.shape(), x.shape());
  const auto is_within_entries = [&](const PaddedAxis& padded) {
    return std::max(padded.time.axis, padded.batch.axis) >= rank;
  };
  if (std::ranges::any_of(padded_axes(x), is_within_entries)) {
    if (rank != 1 || !knows_sizes()) refuse_padding("boolean_mask", x);
    return take(x, all_true_positions(mask, INT64_MAX));
  }
  // Each replica selects among its own samples. Labelling the rows as samples makes sums over them cover all
  // replicas, and makes other ops across the rows throw.
  const AxisLabels& split = labels_of(labels_of(mask).samples ? mask : x);
  const bool rows_are_samples = split.samples && split.samples.axis < rank;
  Tensor y = [&] {
    const AxesIgnored axes_ignored;
    const Tensor entries = reshape(x, join({mask.elements()}, x.shape().slice(rank, x.rank())));
    return selected(entries, outside_padding(mask, x), INT64_MAX,
                    rows_are_samples ? split.samples.extent : 1);
  }();
  const auto [axis, samples, inner] = split.samples;
  if (!split.samples) return y;
  return with_samples(y,
                      rows_are_samples ? AxisPlace{0, samples, samples > 0 ? y.shape()[0] / samples : 1}
                                       : AxisPlace{axis - rank + 1, samples, inner},
                      split.shard);
}

Tensor masked_select(const Tensor& x, const Tensor& mask) {
  const Shape shape = broadcast("masked_select", x.shape(), mask.shape());
  return boolean_mask(broadcast_to(x, shape), broadcast_to(mask, shape));
}

Tensor nonzero(const Tensor& x) {
  require_unmixed("nonzero", x, labels_of(x).samples.axis);  // A replica would number its samples from 0.
  const AxesIgnored axes_ignored;
  const Tensor flat =
      selected(arange(x.elements(), {int64, x.device()}), outside_padding(x != 0, x), INT64_MAX);
  Tensors columns;
  for (int axis = 0; axis < x.rank(); ++axis)
    columns.push_back(
        remainder(floor_divide(flat, x.shape().slice(axis + 1, x.rank()).elements()), x.shape()[axis]));
  return with_labels(x.rank() > 0 ? stack(columns, 1) : empty({flat.elements(), 0}, like(flat)),
                     labels_of(flat));
}

Tensor row_count(const Tensor& x) {
  if (x.rank() == 0) fail<ShapeError>("row_count: got a scalar, which has no rows");
  if (const Tensor used = used_rows(x); used.defined()) return sum(used);
  const Tensor each = ones({x.shape()[0]}, {int64, x.device()});
  const AxisLabels& labels = labels_of(x);
  return sum(labels.samples.axis == 0 ? with_samples(each, labels.samples, labels.shard) : each);
}

}  // namespace tare
