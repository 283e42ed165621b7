// Trains an object detector, reports its mean average precision, and draws its detections on some test
// images.
#include <fmt/format.h>

#include <chrono>
#include <iostream>

#include "cli/command_line.h"
#include "cli/json_line.h"
#include "detector.h"
#include "scenes.h"

using namespace tare;

namespace {

struct Options {
  std::string data, save, picture = "detections.png";
  std::optional<std::int64_t> size, epochs, steps, batch, seed = 0;
  bool no_flip = false, json = false;
};

data::Dataset training_set(const Scenes& scenes, bool flips) {
  const auto sample = [=](std::int64_t index, data::Random& random) {
    const data::LabelledImage scene =
        data::random_flip(scenes.get(index, random), random, {.left_right = flips ? 0.5 : 0});
    return data::Sample{scene.image, targets_for(scene)};
  };
  return data::from_function(scenes.count, sample, {.workers = data::every_core});
}

data::Dataset test_batches(const Scenes& scenes) {
  const auto sample = [=](std::int64_t index, data::Random& random) {
    const data::LabelledImage scene = scenes.get(index, random);
    return data::Sample{scene.image, {{"boxes", scene.boxes}, {"labels", scene.labels}}};
  };
  return data::from_function(scenes.count, sample, {.seed = 0}).padded_batch(16, {.fixed = {"inputs"}});
}

/// Draws the outline of `box` on `image`, in a colour that depends on the class.
void draw_box(const Tensor& image, const std::vector<std::int64_t>& box, std::int64_t label) {
  const Tensor colour =
      (150 + 105 * cos(Tensor::from({0.0, 2.1, 4.2}) + 2.4 * static_cast<double>(label))).to(uint8);
  for (const int side : {0, 1, 2, 3}) {
    std::vector<std::int64_t> line = box;
    line[(side + 2) % 4] = box[side] + (side < 2 ? 2 : -2);
    slice(slice(image, 0, {line[1], line[3]}), 1, {line[0], line[2]}).copy_from(colour);
  }
}

/// Returns a contact sheet of the images, four to a row, with the detections that score above 0.35.
Tensor picture_of(const Tensor& images, const nn::Objects& found) {
  constexpr std::int64_t side = 256, gap = 2;
  const std::int64_t count = images.shape()[0], across = std::min<std::int64_t>(count, 4),
                     rows = (count + across - 1) / across;
  const Tensor sheet = full({rows, side + gap, across, side + gap, 3}, 255, like(images));
  for (std::int64_t i = 0; i < count; ++i) {
    const Tensor tile =
        slice(slice(select(sheet[i / across], 1, i % across), 0, {.stop = side}), 1, {.stop = side});
    tile.copy_from(data::resize(images[i], side, data::Resampling::nearest));
    for (auto k = found.scores.lengths()[i].item<std::int64_t>() - 1; k >= 0; --k) {
      const Tensor box = clip(found.boxes[i][k] * side / images.shape()[1], 0, side);
      if (found.scores[i][k].item<double>() > 0.35)
        draw_box(tile, box.to_vector<std::int64_t>(), found.labels[i][k].item<std::int64_t>());
    }
  }
  return reshape(sheet, {rows * (side + gap), across * (side + gap), 3});
}

int detect(const Options& options) {
  std::ostream& report = options.json ? std::cerr : std::cout;
  const auto start = std::chrono::steady_clock::now();
  const bool is_synthetic = options.data.empty();
  const std::int64_t size = options.size.value_or(is_synthetic ? 64 : 128);
  if (size % cell != 0) throw ValueError(fmt::format("--size must be a multiple of {}", cell));
  if (!options.picture.ends_with(".png") && !options.picture.ends_with(".jpg"))
    throw ValueError("--picture must end in .png or .jpg");
  for (const std::string& path : {options.picture, options.save}) cli::require_folder_for(path);
  if (is_synthetic)
    report << "Using synthetic scenes: Fashion-MNIST items on a canvas. Pass --data to use your own\n";
  const auto [train, test, classes] = is_synthetic ? fashion_scenes(size) : yolo_folder(options.data, size);
  report << fmt::format("{0} training and {1} test images of {2} x {2}, with {3} classes\n", train.count,
                        test.count, size, classes);

  set_seed(*options.seed);
  const std::int64_t batch = options.batch.value_or(is_synthetic ? 32 : 12);
  const data::Dataset batches = training_set(train, !is_synthetic && !options.no_flip).shuffle().batch(batch);
  const std::int64_t steps = options.steps.value_or(options.epochs ? *options.epochs * batches.size()
                                                    : is_synthetic ? 2500
                                                                   : 1250);
  const nn::Sequential model = make_detector(classes);
  const nn::Trainer trainer(model, nn::AdamW({.learning_rate = nn::cosine_decay(4e-3, steps)}),
                            nn::Loss("detection", detection_loss));
  const nn::History history =
      trainer.fit(batches, {.epochs = (steps - 1) / batches.size() + 1, .max_steps = steps});
  if (!options.save.empty()) nn::save(model, options.save, {.metadata = {{"size", std::to_string(size)}}});

  const NoGrad no_grad;
  nn::MeanAveragePrecision precision;
  for (bool is_first = true; const data::Batch& scenes : test_batches(test)) {
    const Tensor images = scenes.inputs;
    const nn::Objects found = detections_from(model(images.to(default_device())));
    precision.add(found, {scenes.targets["boxes"], scenes.targets["labels"]});
    if (std::exchange(is_first, false)) data::write_image(options.picture, picture_of(images, found));
  }
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  report << fmt::format(
      "mAP {:.3f} at an IoU of 0.5 and {:.3f} over 0.5 to 0.95, after {:.0f} s. {} shows some test images.\n",
      precision.result(0.5), precision.result(), seconds.count(), options.picture);
  if (options.json) {
    cli::print_json({{"map50", precision.result(0.5)},
                     {"map", precision.result()},
                     {"train_loss", history["loss"].back()},
                     {"classes", classes},
                     {"train_samples", train.count},
                     {"test_samples", test.count},
                     {"picture", options.picture},
                     {"seconds", seconds.count()}});
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  cli::CommandLine line("detect", "Trains an object detector, and tests it on held-out images.");
  line.option("--data", options.data, "DIR",
              "A folder in YOLO's format (default: synthetic scenes of Fashion-MNIST items)");
  line.option("--size", options.size, 32,
              "Resize images to this width and height (default: 128, or 64 for synthetic scenes)");
  line.option("--steps", options.steps, 1,
              "Batches to train on (default: 1250, or 2500 for synthetic scenes)");
  line.option("--epochs", options.epochs, 1, "Passes over the training set, in place of --steps");
  line.option("--batch", options.batch, 1, "Images in a batch (default: 12, or 32 for synthetic scenes)");
  line.option("--seed", options.seed, 0, "Seeds the weights, shuffling and augmentation (default: 0)");
  line.flag("--no-flip", options.no_flip,
            "Do not mirror training images; use this if left and right are different classes");
  line.option("--picture", options.picture, "FILE",
              "Save some test images with their detections to this file (default: detections.png)");
  line.option("--save", options.save, "FILE", "Save the weights");
  line.runtime_options();
  line.flag("--json", options.json, "Print the results as one line of JSON; other output goes to stderr");
  return line.run(argc, argv, [&] { return detect(options); });
}
