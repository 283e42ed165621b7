// A one-stage, anchor-free object detector. The image is divided into a grid. Each cell predicts whether it
// is near the centre of an object, the distances to that object's four sides, and the object's class.
#pragma once

#include <tare/tare.h>

/// The side of a cell, in pixels.
inline constexpr std::int64_t cell = 8;

/// Builds a model that maps uint8 images to [batch, cells, 5 + classes]. Each cell has an objectness logit,
/// the four coordinates of a box, and the class logits.
tare::nn::Sequential make_detector(std::int64_t classes);

/// Returns the training targets, of shape [cells, 5]: the label of each cell's object (-1 for none) and its
/// box.
tare::Tensor targets_for(const tare::data::LabelledImage& scene);

/// Adds a focal loss on objectness, a generalised IoU loss on the boxes and a cross-entropy on the classes.
tare::Tensor detection_loss(const tare::Tensor& outputs, const tare::Tensor& targets);

/// Returns each image's best boxes after non-maximum suppression, as padded batches.
tare::nn::Objects detections_from(const tare::Tensor& outputs);
