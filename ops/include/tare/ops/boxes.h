// Bounding boxes for object detection. As in torchvision, the last axis of a tensor of boxes holds x1, y1,
// x2, y2, in pixels.
//
//   Tensor kept = nms(boxes, scores, 0.5, {.classes = labels});
//   Tensor best = take(boxes, kept);
#pragma once

#include <tare/ops/conv.h>

namespace tare {

/// The meaning of a box's four numbers. All functions except box_convert() expect `xyxy`.
enum class BoxFormat : std::uint8_t {
  xyxy,    ///< The top left and bottom right corners.
  xywh,    ///< The top left corner, then the width and height, as in COCO.
  cxcywh,  ///< The centre, then the width and height, as in YOLO.
};

/// Converts boxes of shape [..., 4] from one format to another.
TARE_API Tensor box_convert(const Tensor& boxes, BoxFormat from, BoxFormat to);
/// Returns the area of each box in a tensor of shape [..., 4]. The result is float32, or float64 for float64
/// boxes, because areas would overflow a narrower type.
TARE_API Tensor box_area(const Tensor& boxes);

/// Returns the intersection over union (IoU) of every box in `a` with every box in `b`. Shapes of [..., n, 4]
/// and [..., m, 4] give [..., n, m]. The IoU of two boxes with no area is 0.
TARE_API Tensor box_iou(const Tensor& a, const Tensor& b);
/// Returns the generalised IoU of every box in `a` with every box in `b`. That is the IoU, minus the fraction
/// of the smallest enclosing box that neither box covers. Shapes of [..., n, 4] and [..., m, 4] give
/// [..., n, m].
TARE_API Tensor generalized_box_iou(const Tensor& a, const Tensor& b);
/// Returns 1 minus the generalised IoU of each box with its own target. Both tensors are [..., 4], and the
/// result has one loss for each box.
TARE_API Tensor generalized_box_iou_loss(const Tensor& boxes, const Tensor& targets);

/// Options of nms().
struct NmsOptions {
  /// Optional integer classes, with the shape of the scores. Boxes of different classes do not suppress each
  /// other.
  Tensor classes = {};
  std::optional<double> score_threshold = {};  ///< If set, only boxes that score above this value are kept.
  /// If set, at most this many boxes are kept for each image.
  std::optional<std::int64_t> max_output_size = {};
};

/// Runs non-maximum suppression, and returns the int64 indices of the boxes that are kept, with the highest
/// score first. A box is dropped if its IoU with a higher-scoring box that was kept exceeds `iou_threshold`.
/// A box whose score is NaN is never kept.
///
/// For one image, `boxes` is [n, 4] and `scores` is [n]. The result is a vector whose size depends on the
/// values, as `<tare/ops/select.h>` describes. For a batch, `boxes` is [batch, n, 4] and `scores` is
/// [batch, n]. The result is then a padded batch, whose lengths are the numbers of boxes kept.
TARE_API Tensor nms(const Tensor& boxes, const Tensor& scores, double iou_threshold,
                    const NmsOptions& options = {});

/// Options of roi_align().
struct RoiAlignOptions {
  double spatial_scale = 1;  ///< The factor that converts box coordinates to pixels of the feature map.
  /// The number of sampling points along each side of a bin, from 1 to 1024. The default is the length of
  /// that side in pixels, rounded up.
  std::optional<std::int64_t> sampling_ratio = {};
  /// If true, boxes are shifted by half a pixel to match pixel centres, as in Detectron2.
  bool aligned = false;
};

/// Crops each box from `features`, which is [batch, height, width, channels], and resizes it to `size`
/// (RoIAlign). Each output element is the average of bilinear samples in one bin of the box.
///
/// `boxes` can have two forms. A tensor of [batch, n, 4], which may be a padded batch, gives a result of
/// [batch, n, size.height, size.width, channels]. In a tensor of [n, 5], each row starts with the index of
/// its image, and the result is [n, size.height, size.width, channels]. No gradient flows to the boxes.
TARE_API Tensor roi_align(const Tensor& features, const Tensor& boxes, Size2D size,
                          const RoiAlignOptions& options = {});

}  // namespace tare
