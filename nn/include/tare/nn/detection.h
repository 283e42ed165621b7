// Mean average precision for object detection, computed as in the COCO evaluation.
//
//   nn::MeanAveragePrecision map;
//   map.add({.boxes = boxes, .labels = labels, .scores = scores},   // once for each image or batch
//           {.boxes = true_boxes, .labels = true_labels});
//   double at_half = map.result(0.5), coco = map.result();
#pragma once

#include <tare/core/tensor.h>

#include <map>

namespace tare::nn {

/// The detected or true objects in one image. For a batch of images, each tensor has an extra first axis, and
/// may be padded.
struct Objects {
  Tensor boxes = {};   ///< The corners x1, y1, x2, y2 of each box, with the shape `[n, 4]`.
  Tensor labels = {};  ///< The integer class of each box, with the shape `[n]`.
  /// The confidence of each box, with the shape `[n]`. Only detections have scores.
  Tensor scores = {};
};

/// Options for MeanAveragePrecision. The defaults are COCO's.
struct MeanAveragePrecisionOptions {
  /// The minimum intersection over union at which a detection matches a true box. Each threshold is evaluated
  /// separately, and there may be up to 64.
  std::vector<double> iou_thresholds = {0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95};
  /// Only this many of the highest-scoring detections count, per class and image.
  std::int64_t max_detections = 100;
};

/// Collects the detections of many images, and computes their mean average precision (mAP).
///
/// This class is not a Metric, and cannot be passed to a Trainer. A Metric consists of sums over batches,
/// whereas mAP ranks the detections of all images together.
class TARE_API MeanAveragePrecision {
 public:
  explicit MeanAveragePrecision(MeanAveragePrecisionOptions options = {});

  /// Adds the detections and the true objects of one image or batch. It reads the tensors' values, so it
  /// waits for the device.
  void add(const Objects& detected, const Objects& truth);

  /// Returns the mAP at `iou_threshold`, which must be one of the thresholds in the options. By default, it
  /// returns the mean over all those thresholds.
  ///
  /// The precision is averaged over 101 recall levels, and then over the classes that have at least one true
  /// box. The result is 0 if there are no true boxes.
  double result(std::optional<double> iou_threshold = {}) const;
  /// Returns the average precision of each class that has at least one true box. `iou_threshold` has the same
  /// meaning as for result().
  std::map<std::int64_t, double> by_class(std::optional<double> iou_threshold = {}) const;

 private:
  struct Detection {
    double score;
    std::uint64_t hits;  // Bit i is set if the detection matches a true box at threshold i.
  };
  struct Class {
    std::int64_t objects = 0;
    std::vector<Detection> detections;
  };

  MeanAveragePrecisionOptions options_;
  std::map<std::int64_t, Class> classes_;
};

}  // namespace tare::nn
