// Sources of images with labelled boxes: a folder in YOLO's format, or synthetic scenes.
#pragma once

#include <tare/tare.h>

#include <functional>
#include <string>

/// A set of scenes. Each has a square uint8 image with three channels, float32 boxes and int64 labels.
struct Scenes {
  std::int64_t count = 0;
  std::function<tare::data::LabelledImage(std::int64_t index, tare::data::Random& random)> get;
};

struct SceneSplits {
  Scenes train, test;
  std::int64_t classes = 0;
};

/// Reads a folder in YOLO's format. An image's labels are in a .txt file of the same name, either next to the
/// image or at the same path with `labels` in place of `images`. Each line has a class number, followed by a
/// box's centre and size or by the points of an outline, all as fractions of the image's size. The test set
/// is the images under a folder named val or valid, or failing that test. Without such a folder, every fifth
/// image is held out.
SceneSplits yolo_folder(const std::string& folder, std::int64_t size);

/// Generates scenes of Fashion-MNIST items, at several sizes, on a black canvas. Test scenes use only items
/// from Fashion-MNIST's test set.
SceneSplits fashion_scenes(std::int64_t size);
