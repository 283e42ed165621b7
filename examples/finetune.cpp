// Fine-tunes a pretrained ResNet-18 on a folder of images, with one subfolder for each class.
#include <fmt/core.h>
#include <tare/tare.h>

#include <filesystem>
#include <iostream>

#include "cli/command_line.h"
#include "cli/json_line.h"
#include "resnet.h"

using namespace tare;

namespace {

struct Options {
  std::string data, weights, cache, save;
  std::optional<std::int64_t> epochs = 20, unfrozen_epochs = 0, batch = 32, size = 224, seed = 0;
  bool json = false;
};

data::Dataset images(const data::Dataset& files, std::int64_t size) {
  const auto load = [size](const data::Sample& file) {
    const Tensor image = data::read_image(data::to_text(file.inputs), {.size = size, .full_depth = false});
    return data::Sample{data::normalize(image, data::imagenet), file.targets};
  };
  return files.map(load, {.workers = data::every_core});
}

data::Dataset augmented_images(const data::Dataset& files, std::int64_t size) {
  const auto load = [size](const data::Sample& file, data::Random& random) {
    Tensor image =
        data::read_image(data::to_text(file.inputs), {.size = size + size / 14, .full_depth = false});
    image = data::random_flip(data::random_crop(image, size, random), random);
    return data::Sample{data::normalize(image, data::imagenet), file.targets};
  };
  return files.map(load, {.workers = data::every_core});
}

/// Runs the body once and caches its outputs. A frozen body would give the same outputs in every epoch.
data::Dataset cached_features(const nn::Layer& body, const data::Dataset& files, const std::string& name,
                              const Options& options) {
  data::CacheOptions cache = {.key = fmt::format("size {}, seed {}", *options.size, *options.seed)};
  if (!options.weights.empty()) cache.files = {options.weights};
  if (!options.cache.empty()) {
    std::filesystem::create_directories(options.cache);
    cache.path = options.cache + "/" + name + ".cache";
  }
  return nn::features(body, images(files, *options.size), {.batch_size = options.batch}).cache(cache);
}

/// Makes every BatchNorm keep its pretrained statistics. The last layer was trained on features computed with
/// those statistics, and switching to batch statistics would undo that training.
void freeze_batch_norms(const nn::Module& model) {
  for (const nn::NamedParameter& statistic : model.buffers())
    model.freeze(statistic.name.substr(0, statistic.name.rfind('.')));
}

int finetune(const Options& options) {
  if (options.data.empty())
    throw ValueError("--data is required: pass a folder of images, with one subfolder for each class");
  std::ostream& report = options.json ? std::cerr : std::cout;
  const auto [files, classes] = data::class_folders(options.data);
  const auto [train, test] = files.split(0.2, {.stratify = true});
  report << fmt::format("{} training and {} test images of {} classes\n", train.size(), test.size(),
                        classes.size());

  set_seed(*options.seed);
  const ResNet18 model(classes.size());
  if (options.weights.empty()) {
    report << "Without --weights the body starts from random weights, so expect poor accuracy\n";
  } else {
    nn::load(model, options.weights, {.skip = {"fc.*"}, .layout = nn::Layout::pytorch});
  }
  const nn::Layer head = model.layers.back();
  nn::Sequential body;
  for (const nn::Layer& layer : std::span(model.layers).first(model.layers.size() - 1)) body.add(layer);

  const data::Dataset train_features = cached_features(body, train, "train", options);
  const data::Dataset test_features = cached_features(body, test, "test", options);
  const nn::Trainer frozen(head, nn::Adam({.learning_rate = 3e-3}), nn::cross_entropy,
                           {.metrics = {nn::accuracy}});
  frozen.fit(train_features.shuffle().batch(*options.batch), {.epochs = *options.epochs});
  const double frozen_accuracy = frozen.evaluate(test_features)["accuracy"];
  report << fmt::format("Test accuracy {:.1f}% with the body frozen\n", 100 * frozen_accuracy);

  double accuracy = frozen_accuracy;
  if (*options.unfrozen_epochs > 0) {
    freeze_batch_norms(model);
    const nn::Trainer whole(model, nn::Adam({.learning_rate = 2e-5}), nn::cross_entropy,
                            {.metrics = {nn::accuracy}});
    whole.fit(augmented_images(train.shuffle(), *options.size).batch(*options.batch),
              {.epochs = *options.unfrozen_epochs});
    accuracy = whole.evaluate(images(test, *options.size), {.batch_size = options.batch})["accuracy"];
    report << fmt::format("Test accuracy {:.1f}% with the body unfrozen\n", 100 * accuracy);
  }

  if (!options.save.empty()) {
    nn::save(model, options.save,
             {.metadata = {{"size", std::to_string(*options.size)}},
              .vocabularies = {{"classes", classes}},
              .layout = nn::Layout::pytorch});
  }
  if (options.json) {
    cli::print_json({{"test_accuracy", accuracy},
                     {"frozen_accuracy", frozen_accuracy},
                     {"classes", classes.size()},
                     {"train_samples", train.size()},
                     {"test_samples", test.size()}});
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  Options options;
  cli::CommandLine line("finetune", "Fine-tunes ResNet-18 on your images, and tests it on 20% of them.");
  line.option("--data", options.data, "DIR",
              "A folder with one subfolder of PNG or JPEG files for each class");
  line.option("--weights", options.weights, "FILE",
              "model.safetensors from huggingface.co/timm/resnet18.a1_in1k");
  line.option("--cache", options.cache, "DIR", "Keep the frozen body's outputs here for later runs");
  line.option("--save", options.save, "FILE", "Save the weights in PyTorch's layout, with the class names");
  line.option("--epochs", options.epochs, 1, "Passes that train only the last layer (default: 20)");
  line.option("--unfrozen-epochs", options.unfrozen_epochs, 0,
              "Further passes that train the body too, on crops and flips (default: 0)");
  line.option("--batch", options.batch, 1, "Images in a batch (default: 32)");
  line.option("--size", options.size, 1, "The height and width that images are resized to (default: 224)");
  line.option("--seed", options.seed, 0, "Seeds new weights, shuffling and augmentation (default: 0)");
  line.runtime_options();
  line.flag("--json", options.json, "Print the results as one line of JSON; other output goes to stderr");
  return line.run(argc, argv, [&] { return finetune(options); });
}
