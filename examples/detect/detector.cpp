#include "detector.h"

#include <cmath>

using namespace tare;

namespace {

/// Returns the x and y of each cell's centre, in pixels, with shape [cells, 2].
Tensor centres_of(std::int64_t side, Device device) {
  const Tensor each = arange(side * side, {int64, device});
  return (stack({remainder(each, side), floor_divide(each, side)}, 1) + 0.5) * cell;
}

/// Converts the network's output to box corners in pixels. The network predicts the distance from a cell's
/// centre to each side of the box, measured in cells.
Tensor with_boxes(const Tensor& grid) {
  const std::int64_t side = grid.shape()[1];
  const Tensors parts = split(reshape(grid, {grid.shape()[0], side * side, grid.shape()[3]}), {1, 3, 5}, 2);
  const Tensor centres = centres_of(side, grid.device());
  return concat({parts[0], centres - cell * (parts[1] + 1), centres + cell * (parts[2] + 1), parts[3]}, 2);
}

}  // namespace

nn::Sequential make_detector(std::int64_t classes) {
  nn::Sequential model{nn::Lambda([](const Tensor& images) { return images / 255; })};
  // The dilations widen each cell's receptive field to about 140 pixels.
  for (const auto& [filters, strides, dilation] : std::vector<std::array<std::int64_t, 3>>{
           {32, 2, 1}, {32, 1, 1}, {64, 2, 1}, {64, 1, 1}, {96, 2, 1}, {96, 1, 1}, {96, 1, 2}, {96, 1, 4}}) {
    model
        .add(nn::Conv2D(
            filters, 3,
            {.strides = strides, .padding = Padding::same, .dilation_rate = dilation, .use_bias = false}))
        .add(nn::BatchNorm({.momentum = 0.9}))
        .add(nn::relu);
  }
  return model.add(nn::Conv2D(5 + classes, 1, {.kernel_initializer = nn::normal(0, 0.01)}))
      .add(nn::Lambda(with_boxes));
}

Tensor targets_for(const data::LabelledImage& scene) {
  const std::int64_t side = scene.image.shape()[0] / cell;
  Tensor targets = full({side * side, 5}, -1);
  if (scene.labels.elements() == 0) return targets;
  // Each cell is assigned the smallest object whose central region (half its width and height) contains the
  // cell's centre. The cell that contains an object's centre always qualifies, however small the object.
  const Tensors centre_and_size = split(box_convert(scene.boxes, BoxFormat::xyxy, BoxFormat::cxcywh), 2, 1);
  const Tensor distances = abs(expand_dims(centres_of(side, Device::cpu()), 1) - centre_and_size[0]);
  const Tensor is_near = all(distances <= maximum(centre_and_size[1] / 4, cell / 2), 2);
  const Tensor chosen = argmin(where(is_near, box_area(scene.boxes), INFINITY), 1);
  const Tensor objects = concat({expand_dims(scene.labels.to(float32), 1), scene.boxes}, 1);
  return where(any(is_near, 1, {.keepdims = true}), take(objects, chosen), targets);
}

Tensor detection_loss(const Tensor& outputs, const Tensor& targets) {
  const Tensor is_object = select(targets, 2, 0) >= 0;
  const Tensors predicted = split(boolean_mask(outputs, is_object), {1, 5}, 1),
                expected = split(boolean_mask(targets, is_object), {1}, 1);
  const Tensor objectness_loss = nn::BinaryFocalLoss()(slice(outputs, 2, {0, 1}), expand_dims(is_object, 2));
  const Tensor box_loss = generalized_box_iou_loss(predicted[1], expected[1]);
  const Tensor class_loss = cross_entropy(predicted[2], maximum(squeeze(expected[0], 1), 0).to(int64));
  return (4 * sum(objectness_loss) + sum(box_loss + class_loss)) / maximum(row_count(box_loss), 1);
}

nn::Objects detections_from(const Tensor& outputs) {
  const Tensors parts = split(outputs, {1, 5}, 2);
  const std::int64_t classes = parts[2].shape()[2];
  const Tensor all_scores = flatten(sigmoid(parts[0]) * softmax(parts[2]), 1);
  const auto [scores, pairs] = topk(all_scores, std::min<std::int64_t>(all_scores.shape()[1], 500));
  const Tensor labels = remainder(pairs, classes);
  const Tensor boxes = take_along_axis(parts[1], expand_dims(floor_divide(pairs, classes), 2), 1);
  const Tensor kept =
      nms(boxes, scores, 0.45, {.classes = labels, .score_threshold = 0.01, .max_output_size = 100});
  return {take_along_axis(boxes, expand_dims(kept, 2), 1), take_along_axis(labels, kept, 1),
          take_along_axis(scores, kept, 1)};
}
