// Box formats, areas and IoU, built from element-wise ops.
#include <tare/ops/assemble.h>
#include <tare/ops/boxes.h>
#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include "base/fail.h"
#include "dispatch/elementwise.h"
#include "tensor/precision.h"

namespace tare {
namespace {

/// Splits boxes into their four coordinates, in float32 or float64. Areas in pixels would overflow a narrower
/// type.
Tensors sides_of(std::string_view op, const Tensor& boxes, int least_rank = 1) {
  if (boxes.rank() < least_rank || boxes.shape()[-1] != 4)
    fail<ShapeError>("{}: got boxes of {}, expected [..., {}4]", op, boxes.shape(),
                     least_rank > 1 ? "boxes, " : "");
  const Tensor wide = boxes.to(boxes.dtype() == float64 ? float64 : float32);
  return {select(wide, -1, 0), select(wide, -1, 1), select(wide, -1, 2), select(wide, -1, 3)};
}

Tensor like_boxes(const Tensor& y, const Tensor& boxes) {
  return is_floating(boxes.dtype()) && !are_mixed(boxes.dtype(), float32) ? y.to(boxes.dtype()) : y;
}

Tensor area_of(const Tensors& box) { return (box[2] - box[0]) * (box[3] - box[1]); }

/// Returns `part / whole`, or 0 with a finite gradient where both are 0.
Tensor share_of(const Tensor& part, const Tensor& whole) { return part / where(whole == 0, 1, whole); }

Tensor overlap(const Tensors& a, const Tensors& b, bool is_generalized) {
  const auto common = [&](int i) { return relu(minimum(a[i + 2], b[i + 2]) - maximum(a[i], b[i])); };
  const auto enclosing = [&](int i) { return relu(maximum(a[i + 2], b[i + 2]) - minimum(a[i], b[i])); };
  const Tensor intersection = common(0) * common(1), either = area_of(a) + area_of(b) - intersection;
  Tensor iou = share_of(intersection, either);
  if (!is_generalized) return iou;
  const Tensor hull = enclosing(0) * enclosing(1);
  return iou - share_of(hull - either, hull);
}

Tensor overlap_of_pairs(std::string_view op, const Tensor& a, const Tensor& b, bool is_generalized) {
  Tensors rows = sides_of(op, a, 2), columns = sides_of(op, b, 2);
  for (Tensor& side : rows) side = expand_dims(side, -1);
  for (Tensor& side : columns) side = expand_dims(side, -2);
  return like_boxes(overlap(rows, columns, is_generalized), a);
}

}  // namespace

Tensor box_convert(const Tensor& boxes, BoxFormat from, BoxFormat to) {
  Tensors sides = sides_of("box_convert", boxes);
  if (from == to) return boxes;
  // The position of a format's reference point within the box, as a fraction of the box's size.
  const auto anchor = [](BoxFormat format) { return format == BoxFormat::cxcywh ? 0.5 : 0.0; };
  for (const int i : {0, 1}) {
    const Tensor size = from == BoxFormat::xyxy ? sides[i + 2] - sides[i] : sides[i + 2];
    sides[i + 2] = to == BoxFormat::xyxy ? sides[i] + (1 - anchor(from)) * size : size;
    if (anchor(to) != anchor(from)) sides[i] = sides[i] + (anchor(to) - anchor(from)) * size;
  }
  return like_boxes(stack(sides, -1), boxes);
}

Tensor box_area(const Tensor& boxes) { return area_of(sides_of("box_area", boxes)); }

Tensor box_iou(const Tensor& a, const Tensor& b) { return overlap_of_pairs("box_iou", a, b, false); }

Tensor generalized_box_iou(const Tensor& a, const Tensor& b) {
  return overlap_of_pairs("generalized_box_iou", a, b, true);
}

Tensor generalized_box_iou_loss(const Tensor& boxes, const Tensor& targets) {
  constexpr std::string_view op = "generalized_box_iou_loss";
  if (boxes.shape() != targets.shape())
    fail<ShapeError>("{}: got boxes of {} and targets of {}, expected the same shape", op, boxes.shape(),
                     targets.shape());
  return like_boxes(1 - overlap(sides_of(op, boxes), sides_of(op, targets), true), boxes);
}

}  // namespace tare
