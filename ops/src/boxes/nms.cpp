// Non-maximum suppression: sorts the boxes by score, runs the Suppression kernel, and collects the boxes that
// are kept.
#include <tare/ops/boxes.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/sort.h>
#include <tare/ops/view.h>

#include "boxes/suppression.h"
#include "replica/samples.h"
#include "select/select.h"
#include "sequence/padding.h"
#include "tasks/cpu.h"

namespace tare {
namespace {

const TasksOnCpu<Suppression<float>, Suppression<double>> suppression_kernels;

void check_nms(const Tensor& boxes, const Tensor& scores, double threshold, const NmsOptions& options) {
  const Tensor& classes = options.classes;
  if (scores.rank() < 1 || scores.rank() > 2 || boxes.shape() != join(scores.shape(), {4})) {
    fail<ShapeError>(
        "nms: got boxes of {} and scores of {}, expected [n, 4] and [n], or [batch, n, 4] and [batch, n]",
        boxes.shape(), scores.shape());
  }
  if (classes.defined()) require_integers("nms", "classes", classes.dtype());
  if (classes.defined() && classes.shape() != scores.shape())
    fail<ShapeError>("nms: got classes of {} for scores of {}, expected the same shape", classes.shape(),
                     scores.shape());
  if (!(threshold >= 0 && threshold <= 1))
    fail<ValueError>("nms: got an iou_threshold of {}, expected 0 to 1", threshold);
  if (options.max_output_size.value_or(0) < 0)
    fail<ValueError>("nms: got a max_output_size of {}, expected at least 0", *options.max_output_size);
  for (const Tensor& x : {boxes, scores}) require_unmixed("nms", x, scores.rank() - 1);
}

/// The boxes' order by score, and whether each box in that order is kept. Both are [images, count].
struct Ranking {
  Tensor order, is_kept;
};

Ranking suppress(const Tensor& boxes, const Tensor& scores, double threshold, const NmsOptions& options,
                 std::int64_t most) {
  const NoGrad no_grad;
  const AxesIgnored axes_ignored;
  const Shape shape{scores.rank() == 2 ? scores.shape()[0] : 1, scores.shape()[-1]};
  Tensor is_candidate =
      options.score_threshold ? scores > *options.score_threshold : logical_not(isnan(scores));
  for (const Tensor& real : {real_positions(scores), real_positions(boxes)}) {
    if (real.defined())
      is_candidate = logical_and(is_candidate, reshape(real, real.shape().slice(0, scores.rank())));
  }
  const Tensor order = argsort(reshape(scores, shape), 1, {.descending = true});
  const auto in_order = [&](const Tensor& x) { return take_along_axis(reshape(x, shape), order, 1); };
  const Tensor wide = reshape(boxes.to(boxes.dtype() == float64 ? float64 : float32), join(shape, {4}));
  const Tensors inputs{
      take_along_axis(wide, expand_dims(order, 2), 1),
      options.classes.defined() ? in_order(options.classes.to(int64)) : zeros(shape, like(order)),
      in_order(is_candidate)};
  return {order, with_real_type(wide.dtype(), [&]<class T>(T) {
            return dispatch(PerTask(Suppression<T>{{}, shape[0], shape[1], most, threshold}), inputs)[0];
          })};
}

}  // namespace

Tensor nms(const Tensor& boxes, const Tensor& scores, double iou_threshold, const NmsOptions& options) {
  check_nms(boxes, scores, iou_threshold, options);
  const std::int64_t most = std::min(options.max_output_size.value_or(INT64_MAX), scores.shape()[-1]);
  const auto [order, is_kept] = suppress(boxes, scores, iou_threshold, options, most);
  if (scores.rank() == 1) return selected(order[0], is_kept[0], options.max_output_size.value_or(INT64_MAX));
  const Tensor kept = [&, &order = order, &is_kept = is_kept] {
    const AxesIgnored axes_ignored;
    const auto [positions, counts] = true_positions(is_kept, most);
    return padded_to(take_along_axis(order, positions, 1), counts);
  }();
  return map_samples("nms", scores, kept);
}

}  // namespace tare
